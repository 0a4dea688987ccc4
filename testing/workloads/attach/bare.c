// With no C library, for 32 or 64 bits: says "ready", reads to the end of input, and says "right".
// Built as a shared library, it stands in for a loader that is not glibc's.
static inline long call(long number, long a, const void *b, long c) {
#ifdef __x86_64__
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
#else
    number = number == 0 ? 3 : number == 1 ? 4 : 1;
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
#endif
    return number;
}

void _start(void) {
    enum { READ = 0, WRITE = 1, EXIT = 60 };
    char byte;
    call(WRITE, 1, "ready\n", 6);
    if (call(READ, 0, &byte, 1) == 0) call(WRITE, 1, "right\n", 6);
    call(EXIT, 0, 0, 0);
}
