/* Handlers see the faulting instruction, and may repair the fault or edit registers. */
#include "check.h"

extern char at_store[], at_ud2[], after_int3[], at_divide[], at_call[];
static char *page;
static void *volatile seen_pc, *volatile seen_address;

static void repair(int signal, siginfo_t *details, void *context)
{
    seen_pc = (void *)REGISTER(context, RIP);
    seen_address = details->si_addr;
    probe();
    if (!seen_pc) { /* return from the call that led nowhere */
        REGISTER(context, RIP) = *(greg_t *)REGISTER(context, RSP);
        REGISTER(context, RSP) += 8;
    } else if (signal == SIGSEGV) {
        CHECK(!mprotect(page, 4096, PROT_READ | PROT_WRITE));
    } else if (signal != SIGTRAP) {
        REGISTER(context, RIP) += 2;
        REGISTER(context, R11) += 1;
    }
}

#define CALL_CLOBBERS "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory", "cc"

int main(void)
{
    long result;
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int *signal = (int[]){SIGSEGV, SIGILL, SIGTRAP, SIGFPE, 0}; *signal; signal++)
        handle(*signal, repair, 0);

    __asm__ volatile("mov %0, %%r11; mov $42, %%r10; at_store: mov %%r10, 8(%%r11)"
                     :
                     : "r"(page)
                     : "r10", "r11", "memory");
    CHECK(seen_pc == at_store && seen_address == page + 8 && page[8] == 42);
    __asm__ volatile("mov $5, %%r11; at_ud2: ud2; mov %%r11, %0"
                     : "=r"(result)
                     :
                     : "r11", "memory");
    CHECK(seen_pc == at_ud2 && seen_address == at_ud2 && result == 6);
    __asm__ volatile("int3; after_int3:" : : : "memory");
    CHECK(seen_pc == after_int3);
    __asm__ volatile("xor %%ecx, %%ecx; at_divide: div %%ecx" : : : CALL_CLOBBERS);
    CHECK(seen_pc == at_divide && seen_address == at_divide);

    *(void **)page = probe;
    mprotect(page, 4096, PROT_NONE);
    __asm__ volatile("mov %0, %%r11; at_call: call *(%%r11)" : : "r"(page) : CALL_CLOBBERS);
    CHECK(seen_pc == at_call && probes == 6);
    void (*volatile nothing)(void) = NULL;
    nothing();
    CHECK(!seen_pc && !seen_address);
    return report(0);
}
