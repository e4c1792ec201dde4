"""Gets each object from the table, from ccache or from the compiler, and runs make's targets in order."""
