/* Installs a seccomp filter that traps getppid and kills for one call: filtered [NUMBER]. */
#include "check.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

static void answer(int signal, siginfo_t *details, void *context)
{
    CHECK(details->si_call_addr == (void *)REGISTER(context, RIP));
    REGISTER(context, RAX) = 4242;
    probe();
}

int main(int count, char **words)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, count > 1 ? (unsigned)atoi(words[1]) : SYS_reboot, 0,
                 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    handle(SIGSYS, answer, 0);
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, code}));
    if (count > 2) /* until its input ends */
        for (char byte = (char)dprintf(1, "ready\n"); read(0, &byte, 1) > 0;)
            probe();
    CHECK(getppid() == 4242);
    pid_t child = fork();
    if (!child)
        _exit(getppid() != 4242);
    CHECK(status_of(child) == 0);
    return report(1);
}
