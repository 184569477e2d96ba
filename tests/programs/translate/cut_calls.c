/* A call that an ignored signal has interrupted is still cut by a handler or a job stop, and the
 * handler finds the thread in the program's own call. */
#include "check.h"
#include <sys/epoll.h>

static char bulk[1 << 20];
static volatile long seen_pc;

static void note(int signal, siginfo_t *details, void *context)
{
    seen_pc = REGISTER(context, RIP);
}

static void await_state(pid_t process, const char *states)
{
    char path[64], text[256];
    snprintf(path, sizeof(path), "/proc/%d/stat", process);
    do {
        usleep(20000);
        int file = open(path, O_RDONLY);
        CHECK(read(file, text, sizeof(text)) > 0 && !close(file));
    } while (!strchr(states, strchr(text, ')')[2]));
}

static long make_call(int signal, long number, long a, void *b, long c, long d)
{
    pid_t parent = getpid(), child = fork();
    if (!child) {
        await_state(parent, "S");
        kill(parent, SIGWINCH);
        await_state(parent, "S");
        kill(parent, signal);
        if (signal == SIGSTOP) {
            await_state(parent, "Tt");
            usleep(200000); /* under a tracer, the first stop is not yet the job's */
            kill(parent, SIGCONT);
        }
        _exit(0);
    }
    long pc;
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall; 1: lea 1b(%%rip), %%rcx"
                     : "+a"(number), "=c"(pc)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "r11", "memory");
    CHECK(!status_of(child) && (signal == SIGSTOP || seen_pc == pc));
    probe();
    return number;
}

int main(void)
{
    struct epoll_event event;
    int ends[2];
    handle(SIGUSR1, note, SA_RESTART);
    for (int signal = SIGUSR1; signal; signal = signal == SIGUSR1 ? SIGSTOP : 0) {
        CHECK(!pipe(ends));
        CHECK(make_call(signal, SYS_write, ends[1], bulk, sizeof(bulk), 0) ==
              fcntl(ends[1], F_GETPIPE_SZ));
        CHECK(make_call(signal, SYS_epoll_wait, epoll_create1(0), &event, 1, 10000) == -EINTR);
    }
    return report(0);
}
