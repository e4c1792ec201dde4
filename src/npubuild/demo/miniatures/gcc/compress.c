int compress_level(void) { return 6; }
