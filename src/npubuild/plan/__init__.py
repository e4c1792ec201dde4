"""The order of steps, and what decides each one's result."""
