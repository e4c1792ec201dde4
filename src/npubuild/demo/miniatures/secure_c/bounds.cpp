int within_bounds(int index, int size) { return index < size; }
