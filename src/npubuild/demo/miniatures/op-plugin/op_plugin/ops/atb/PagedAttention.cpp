int paged_attention(int heads) { return heads; }
