/* jit map|dump [same|other]: generates a loop twice at one address, under two names. With a second
 * argument, the later loop has the same or other bytes, and the file "instructions" gets how many
 * each ran.
 * x86-64 only. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef TURNS
#define TURNS 1000000
#endif

/* again: dec %rdi; jnz again; ret */
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
static const unsigned char other_loop[] = {0x40, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; /* with %edi */

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000UL + time.tv_nsec;
}

static void put(FILE *file, uint64_t number, size_t size)
{
    fwrite(&number, size, 1, file);
}

static FILE *begin_dump(void)
{
    char path[64];
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    FILE *file = fopen(path, "w+");
    const uint32_t header[] = {0x4a695444, 1, 40, 62, 0, getpid(), 0, 0, 0, 0};
    fwrite(header, sizeof(header), 1, file);
    fflush(file);
    return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) ? file : NULL;
}

static void dump_code(FILE *file, uint64_t address, const char *name, uint32_t line)
{
    const char source[] = "generated.src";
    put(file, 2, 4);
    put(file, 48 + sizeof(source), 4);
    const uint64_t lines[] = {now(), address, 1, address, line};
    fwrite(lines, sizeof(lines), 1, file);
    fwrite(source, sizeof(source), 1, file);

    put(file, 0, 4);
    put(file, 56 + strlen(name) + 1 + sizeof(loop), 4);
    const uint64_t load[] = {now(), 0, address, address, sizeof(loop), line};
    fwrite(load, sizeof(load), 1, file);
    fwrite(name, strlen(name) + 1, 1, file);
    fwrite(loop, sizeof(loop), 1, file);
}

int main(int count, char **arguments)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    int dumps = count > 1 && strcmp(arguments[1], "dump") == 0;
    FILE *file = dumps ? begin_dump() : fopen(path, "w");
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const char *names[] = {"early code", "later code"};
    int differs = count > 2 && strcmp(arguments[2], "other") == 0;
    long ran[2] = {0};
    for (int i = 0; i < 2; i++) {
        memcpy(code, i && differs ? other_loop : loop, sizeof(loop));
        if (dumps)
            dump_code(file, (uint64_t)code, names[i], 10 + i);
        else
            fprintf(file, "%lx %zx %s\n", (uint64_t)code, sizeof(loop), names[i]);
        fflush(file);
        for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end; ran[i] += 2 * TURNS + 1)
            ((void (*)(long))code)(TURNS);
    }
    if (count > 2)
        fprintf(fopen("instructions", "w"), "%ld %ld\n", ran[0], ran[1]);
}
