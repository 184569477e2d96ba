// exits MODE COUNT: calls timed(), which ends in each of the ways that a call can.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <string>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

#define APART extern "C" __attribute__((noipa))

enum mode {
    RETURN,
    RECURSION,
    TAIL,
    THROW,
    LONGJMP,
    COROUTINE
};

static jmp_buf escape;
static ucontext_t scheduler, task;
static volatile long sink;

APART long inside(long number)
{
    sink = number;
    return number + 1;
}

APART void outside()
{
    sink = 0;
}

static long (*volatile successor)(long) = inside;

APART long timed(mode how, long number)
{
    if (how == TAIL)
        return successor(number);
    if (how == RECURSION && number % 4)
        sink = timed(how, number - 1);
    if (how == COROUTINE)
        swapcontext(&task, &scheduler);
    sink = inside(number);
    if (how == THROW)
        throw number;
    if (how == LONGJMP)
        longjmp(escape, 1);
    return number + 1;
}

static void repeat(mode how, long count)
{
    for (volatile long i = 0; i < count; i = i + 1) {
        try {
            if (how != LONGJMP || !setjmp(escape))
                timed(how, how == RECURSION ? 4 * i + 3 : i);
        } catch (long) {
        }
        outside();
    }
}

static void run_coroutine(long count)
{
    static char stack[1 << 16];
    getcontext(&task);
    task.uc_stack = {stack, 0, sizeof(stack)};
    task.uc_link = &scheduler;
    makecontext(&task, (void (*)())repeat, 2, COROUTINE, count);
    for (long i = 0; i <= count; i++) {
        swapcontext(&scheduler, &task);
        outside();
    }
}

int main(int, char **arguments)
{
    std::string name = arguments[1];
    long count = atol(arguments[2]);
    if (name == "coroutine") {
        run_coroutine(count);
    } else if (name == "thread") {
        std::thread other(repeat, RETURN, count / 2);
        repeat(RETURN, count / 2);
        other.join();
    } else if (name == "fork") {
        pid_t child = fork();
        repeat(RETURN, count / 2);
        if (child)
            wait(nullptr);
    } else if (name == "signals") {
        signal(SIGALRM, [](int) {});
        itimerval often = {{0, 300}, {0, 300}};
        setitimer(ITIMER_REAL, &often, nullptr);
        repeat(RETURN, count);
    } else {
        repeat(name == "recursion" ? RECURSION
               : name == "tail"    ? TAIL
               : name == "throw"   ? THROW
               : name == "longjmp" ? LONGJMP
                                   : RETURN,
               count);
    }
}
