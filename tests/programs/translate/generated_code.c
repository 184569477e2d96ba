/* Code is replaced by flipping permissions, in place, and through a second mapping. */
#include "check.h"
#include <linux/membarrier.h>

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

/* Its loop stores nothing, and so is compared with memory once for many blocks. */
static void patch_a_loop_that_only_computes(uint8_t *code)
{
    static const char loop[] = "\x31\xc0"              /*    xor eax, eax */
                               "\xf9\xeb\x01\xcc"      /* 1: stc; jmp 2f; int3 */
                               "\x0f\x1f\x44\0\0"      /* 2: nop */
                               "\x83\xd0\x00"          /*    adc eax, PATCHED */
                               "\x0f\x1f\x44\0\0"      /*    nop */
                               "\xff\xcf\x75\xeb\xc3"; /*    dec edi; jnz 1b; ret */
    memcpy(code, loop, sizeof(loop));
    for (int step = 1; step <= 2; step++, code[13]++)
        CHECK(((int (*)(int))code)(1 << 20) == step << 20);
}

static volatile int is_patched;

static void *wait_in(void *code)
{
    return ((void *(*)(volatile int *))code)(&is_patched);
}

/* With one CPU for both, the other thread is stopped in the middle of its loop. */
static void patch_under_another_thread(uint8_t *code)
{
    static const char loop[] = "\x8b\x0f\xeb\x00"      /* 1: mov ecx, [rdi]; jmp 2f */
                               "\xb8\0\0\0\0"          /* 2: mov eax, PATCHED */
                               "\x85\xc9\x74\xf3\xc3"; /*    test ecx, ecx; jz 1b; ret */
    cpu_set_t cpus = {};
    pthread_t thread;
    void *result;
    CPU_SET(sched_getcpu(), &cpus);
    CHECK(!sched_setaffinity(0, sizeof(cpus), &cpus));
    CHECK(!syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0));
    memcpy(code, loop, sizeof(loop));
    CHECK(!pthread_create(&thread, NULL, wait_in, code));
    usleep(50000);
    code[5] = 1;
    CHECK(!syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0));
    is_patched = 1;
    CHECK(!pthread_join(thread, &result) && result);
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
    patch_a_loop_that_only_computes(patched + 128);
    patch_under_another_thread(patched + 192);
    /* pushf; pushf; or dword [rsp], 0x40000; popf; popf; ret: as the JVM tries alignment checks */
    memcpy(patched + 1, "\x9c\x9c\x81\x0c\x24\0\0\x04\0\x9d\x90\x90\x90\x90\x9d\xc3", 16);
    ((void (*)(void))(patched + 1))();
    return report(0);
}
