"""One archive that holds all that a build fetches."""
