// Built as a library for Linux and for Windows, as seeds for the fuzzer.
const char* Build(void) { return "v2.46.0.260424121129"; }
