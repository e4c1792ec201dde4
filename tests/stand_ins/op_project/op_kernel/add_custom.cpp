extern "C" int add_custom() { return 0; }
