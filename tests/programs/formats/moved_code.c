/*
 * Copies code onto anonymous memory at the same address, as a program does to have it on huge
 * pages, and runs it for MILLISECONDS. Usage: moved_code part|whole MILLISECONDS [LIBRARY] With a
 * LIBRARY, which is this file too, it moves that one's code; `unloaded` in place of `part` closes
 * the library first and puts other code where it was.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define PAGE 4096

__attribute__((aligned(PAGE), noinline)) void total(void)
{
    for (volatile long i = 0; i < 1000000; i++)
        continue;
}

/* The kernel reports no mremap, but does report the change of protection after it. */
static void replace(char *start, size_t size, const void *bytes)
{
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, bytes, size);
    if (mprotect(copy, size, PROT_READ | PROT_WRITE | PROT_EXEC) ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start ||
        mprotect(start, size, PROT_READ | PROT_EXEC))
        exit(1);
}

int main(int count, char **words)
{
    extern char _init[], __etext[];
    void *library = count > 3 ? dlopen(words[3], RTLD_NOW) : NULL;
    void (*function)(void) = library ? dlsym(library, "total") : total;
    char *start = (char *)function;
    size_t size = PAGE;
    if (!strcmp(words[1], "whole")) {
        start = (char *)((uintptr_t)_init & -PAGE);
        size = (size_t)(__etext - start + PAGE - 1) & -PAGE;
    }
    static char other[PAGE];
    memcpy(other, total, 64);
    memset(other + 128, 1, 64);
    if (!strcmp(words[1], "unloaded"))
        dlclose(library);
    replace(start, size, strcmp(words[1], "unloaded") ? start : other);
    puts("moved");
    fflush(stdout);
    while (clock() < atol(words[2]) * (CLOCKS_PER_SEC / 1000))
        function();
    return 0;
}
