"""Read-only probes of any Linux machine, and its package managers."""
