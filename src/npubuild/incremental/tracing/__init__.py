"""Records what a command reads and writes, and checks later whether those inputs are unchanged."""
