// Each mode does set-up work around a function, `region`, that is left in some way. `inner` runs
// only below it and `outer` only outside it. The program prints how often `inner` ran.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

#define APART extern "C" __attribute__((noipa))

static volatile long sink;
static long inner_calls;
static std::string mode;
static jmp_buf landing;
static ucontext_t scheduler, task;
static char task_stack[1 << 16];

APART void shared(int rounds)
{
    for (int i = 0; i < rounds; i++)
        sink = sink + i;
}

APART void inner()
{
    inner_calls++;
    shared(10);
    sink = 0;
}

APART void outer()
{
    shared(1000);
    sink = 1;
}

APART void leave()
{
    inner();
    if (mode == "throw")
        throw 1;
    if (mode == "longjmp")
        longjmp(landing, 1);
    if (mode == "coroutine")
        swapcontext(&task, &scheduler);
    if (mode == "signal")
        raise(SIGUSR1);
    if (mode == "fork") {
        if (!fork()) {
            inner();
            _exit(0);
        }
        wait(nullptr);
        inner_calls++;
    }
    inner();
}

APART void region(int depth)
{
    if (depth)
        region(depth - 1);
    leave(); // a tail call
}

static void visit()
{
    try {
        if (!setjmp(landing))
            region(mode == "recursion" ? 3 : 0);
    } catch (int) {
        outer();
    }
}

static void visit_as_coroutine()
{
    getcontext(&task);
    task.uc_stack = {task_stack, 0, sizeof(task_stack)};
    task.uc_link = &scheduler;
    makecontext(&task, visit, 0);
    swapcontext(&scheduler, &task);
    outer();
    swapcontext(&scheduler, &task);
}

int main(int, char **arguments)
{
    mode = arguments[1];
    signal(SIGUSR1, [](int) { inner(); });
    for (int i = 0; i < atoi(arguments[2]); i++) {
        outer();
        if (mode == "coroutine")
            visit_as_coroutine();
        else if (mode == "thread")
            std::thread(visit).join();
        else
            visit();
        outer();
    }
    printf("%ld\n", inner_calls);
}
