/* Code is replaced by flipping permissions, in place, and through a second mapping. */
#include "check.h"

enum {
    RW = PROT_READ | PROT_WRITE,
    RX = PROT_READ | PROT_EXEC
};

/* call 1f; ret; 1: mov eax, ANSWER; ret */
static void generate(uint8_t *code, int answer)
{
    memcpy(code, "\xe8\x01\0\0\0\xc3\xb8....\xc3", 12);
    memcpy(code + 7, &answer, sizeof(answer));
}

static void expect(void *code, int answer)
{
    for (int i = 0; i < 10; i++)
        CHECK(((int (*)(void))code)() == answer);
    probe();
}

/* It patches a later block of its own loop in each round, though seldom to something new. */
static void patch_a_hot_loop(uint8_t *code)
{
    static const char loop[] = "\x31\xc0"              /*    xor eax, eax */
                               "\x89\xfa"              /* 1: mov edx, edi */
                               "\xc1\xea\x13"          /*    shr edx, 19 */
                               "\x88\x16"              /*    mov [rsi], dl */
                               "\xf9\xeb\x00"          /*    stc; jmp 2f */
                               "\x83\xd0\x00"          /* 2: adc eax, PATCHED */
                               "\xff\xcf\x79\xef\xc3"; /*    dec edi; jns 1b; ret */
    memcpy(code, loop, sizeof(loop));
    CHECK(((int (*)(int, uint8_t *))code)((3 << 19) - 1, code + 14) == (3 + 2 + 1) << 19);
}

int main(void)
{
    int file = memfd_create("code", 0);
    CHECK(!ftruncate(file, 4096));
    uint8_t *flipped = mmap(NULL, 4096, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *patched = mmap(NULL, 4096, RW | RX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *written = mmap(NULL, 4096, RW, MAP_SHARED, file, 0);
    uint8_t *run = mmap(NULL, 4096, RX, MAP_SHARED, file, 0);
    for (int answer = 0; answer < 300; answer++) {
        mprotect(flipped, 4096, RW);
        generate(flipped, answer);
        mprotect(flipped, 4096, RX);
        expect(flipped, answer);
        generate(patched, answer);
        expect(patched, answer);
        generate(written, answer);
        expect(run, answer);
    }
    /* mov [rip + 1], edi; mov eax, 0; ret: it patches its next instruction */
    memcpy(patched, "\x89\x3d\x01\0\0\0\xb8\0\0\0\0\xc3", 12);
    for (int answer = 0; answer < 10; answer++)
        CHECK(((int (*)(int))patched)(answer) == answer);
    patch_a_hot_loop(patched + 64);
    /* pushf; pushf; or dword [rsp], 0x40000; popf; popf; ret: as the JVM tries alignment checks */
    memcpy(patched + 1, "\x9c\x9c\x81\x0c\x24\0\0\x04\0\x9d\x90\x90\x90\x90\x9d\xc3", 16);
    ((void (*)(void))(patched + 1))();
    return report(0);
}
