"""Source trees that patches, builds and people all write to."""
