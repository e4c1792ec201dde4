int dvm_version() { return 1; }
