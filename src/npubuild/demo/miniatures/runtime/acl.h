// A stand-in for the headers that newer branches copy out of CANN's runtime sources.
