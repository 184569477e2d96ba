/* Does one thing that translation cannot follow: untraceable gs|ptrace|attach|step. */
#include "check.h"
#include <asm/prctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

static void stepped(int signal, siginfo_t *details, void *context)
{
    probe();
    if (probes == 3)
        REGISTER(context, EFL) &= ~0x100;
}

int main(int count, char **words)
{
    static long value = 99;
    long seen;
    if (!strcmp(words[1], "gs")) {
        CHECK(!syscall(SYS_arch_prctl, ARCH_SET_GS, &value));
        __asm__ volatile("mov %%gs:0, %0" : "=r"(seen));
        CHECK(seen == 99);
    } else if (!strcmp(words[1], "step")) {
        handle(SIGTRAP, stepped, 0);
        __asm__ volatile("pushf; orl $0x100, (%%rsp); popf; nop; nop; nop; nop" : : : "memory");
        CHECK(probes == 3);
    } else {
        int attach = !strcmp(words[1], "attach");
        pid_t child = fork();
        if (!child && attach)
            _exit((int)sleep(20));
        if (!child)
            _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP));
        CHECK(!attach || !ptrace(PTRACE_ATTACH, child, 0, 0));
        CHECK(WIFSTOPPED(status_of(child)) && ptrace(PTRACE_PEEKDATA, child, &value, 0) == 99);
        kill(child, SIGKILL);
    }
    return report(0);
}
