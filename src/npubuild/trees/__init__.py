"""Takes snapshots of a checkout, applies patches, keeps build trees, and knows whose file is whose."""
