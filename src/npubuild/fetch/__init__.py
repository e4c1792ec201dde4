"""Gets sources: git, downloads and archives."""
