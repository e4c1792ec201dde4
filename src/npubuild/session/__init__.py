"""What the commands do. Nothing here prints a result or reads an argument."""
