/* Calls probe() under stacks that only a careful tracer gets right. argv[1] picks the case. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* The empty statement after a call keeps it from becoming a tail call. */
#define FUNCTION __attribute__((noinline, noipa))
#define NOT_LAST() __asm__ volatile("" ::: "memory")

static sigjmp_buf landing;
static ucontext_t scheduler, workers[2];

FUNCTION void probe(void)
{
    NOT_LAST();
}

FUNCTION void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        probe();
    NOT_LAST();
}

FUNCTION void tail_second(void)
{
    probe();
    NOT_LAST();
}

FUNCTION void tail_first(void)
{
    tail_second();
}

/* Lands in the middle of a recursion, whose levels all look alike. */
FUNCTION void jump_out(int depth)
{
    if (depth == 3 && sigsetjmp(landing, 0)) {
        probe();
        return;
    }
    if (depth)
        jump_out(depth - 1);
    else
        siglongjmp(landing, 1);
    NOT_LAST();
}

FUNCTION void handler(int signal)
{
    probe();
    if (signal == SIGSEGV)
        siglongjmp(landing, 1);
    NOT_LAST();
}

FUNCTION void trap(void)
{
    __asm__ volatile("int3");
    probe();
    NOT_LAST();
}

FUNCTION void fault(int *volatile nowhere)
{
    *nowhere = 1;
}

FUNCTION void recover(void)
{
    if (!sigsetjmp(landing, 1))
        fault(NULL);
    probe();
    NOT_LAST();
}

FUNCTION void yield(int number)
{
    swapcontext(&workers[number], &scheduler);
    NOT_LAST();
}

/* Both coroutines wait at the same address, at different depths. */
FUNCTION void work(int number, int depth)
{
    if (depth) {
        work(number, depth - 1);
    } else {
        for (int i = 0; i < 2 + number; i++) {
            yield(number);
            probe();
        }
    }
    NOT_LAST();
}

FUNCTION void schedule(char *stacks, size_t size)
{
    for (int i = 0; i < 2; i++) {
        getcontext(&workers[i]);
        workers[i].uc_stack = (stack_t){.ss_sp = stacks + i * size, .ss_size = size};
        workers[i].uc_link = &scheduler;
        makecontext(&workers[i], (void (*)(void))work, 2, i, 2 * i);
    }
    for (const char *turn = "0110011"; *turn; turn++)
        swapcontext(&scheduler, &workers[*turn - '0']);
    probe();
    NOT_LAST();
}

FUNCTION void *thread_body(void *argument)
{
    pthread_setname_np(pthread_self(), "helper");
    probe();
    return argument;
}

FUNCTION void split(void)
{
    if (fork() == 0) {
        probe();
        _exit(0);
    }
    wait(NULL);
    NOT_LAST();
}

FUNCTION void crash(int depth)
{
    if (depth)
        crash(depth - 1);
    else
        fault(NULL);
    NOT_LAST();
}

FUNCTION void finish(void)
{
    NOT_LAST();
}

int main(int argc, char **argv)
{
    enum {
        STACK_SIZE = 32 << 10
    };
    char stacks[2 * STACK_SIZE]; /* above the frames that run on the thread's own stack */
    const char *name = argv[1];
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    pthread_t thread;
    if (!strcmp(name, "altstack"))
        sigaltstack(&(stack_t){.ss_sp = stacks, .ss_size = sizeof(stacks)}, NULL);

    if (!strcmp(name, "recursion")) {
        recurse(3);
    } else if (!strcmp(name, "tail")) {
        tail_first();
    } else if (!strcmp(name, "longjmp")) {
        jump_out(5);
    } else if (!strcmp(name, "signal") || !strcmp(name, "altstack")) {
        sigaction(SIGTRAP, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER},
                  NULL);
        sigaction(SIGSEGV, &action, NULL);
        trap();
        recover();
    } else if (!strcmp(name, "coroutines")) {
        schedule(stacks, STACK_SIZE);
    } else if (!strcmp(name, "heap_coroutines")) {
        schedule(malloc(sizeof(stacks)), STACK_SIZE);
    } else if (!strcmp(name, "thread")) {
        pthread_create(&thread, NULL, thread_body, NULL);
        pthread_join(thread, NULL);
    } else if (!strcmp(name, "fork")) {
        split();
    } else if (!strcmp(name, "exec")) {
        execv(argv[2], argv + 2);
    } else if (!strcmp(name, "crash")) {
        for (long i = atol(argv[2]); i > 0; i--)
            probe();
        crash(2);
    } else if (!strcmp(name, "serve")) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        for (char byte = '>'; write(1, &byte, 1) == 1 && read(0, &byte, 1) == 1;)
            recurse(1);
    }
    probe();
    finish();
    puts("done");
    return 0;
}
