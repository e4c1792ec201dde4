"""What runs inside the processes of a watched command."""
