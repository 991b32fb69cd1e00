"""SIMT threads in C++. `threads.h` runs each until it needs the engine, and `compiled_block` answers them in groups."""
