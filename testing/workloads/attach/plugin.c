// A library for programs to load and unload. It has thread-local data, which the loader locks for.
static __thread int uses;

int triple(int value) { return uses++, 3 * value; }
