"""Orders the steps, and finds what decides the result of each."""
