"""Read-only probes of the box."""
