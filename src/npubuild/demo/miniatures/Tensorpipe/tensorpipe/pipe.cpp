int pipe_version() { return 1; }
