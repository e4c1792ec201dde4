int fused_by_dvm() { return 1; }
