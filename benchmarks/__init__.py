"""`./run python -m benchmarks`: npubuild beside upstream's script, on a generated project."""
