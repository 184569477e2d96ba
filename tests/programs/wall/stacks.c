/* stacks sleep|spin [CASE...]: a thread named after each kind of stack, until input ends. */
#include "common.h"
#include <alloca.h>
#include <signal.h>
#if defined(__GLIBC__)
#include <ucontext.h>
#endif

enum {
    DEPTH = 5000,
    LARGE_FRAME = 100000,
    SIDE_STACK = 256 << 10
};

static int spins;
static int arrived;

FRAME static void leaf(void)
{
    __atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
    for (;;)
        if (spins)
            spin_until(now() + 1000);
        else
            sleep_for(1000);
}

static void (*volatile enter_leaf)(void) = leaf;

#define CALLER(name, statement) \
    FRAME static void *name(void *unused) \
    { \
        statement; \
        KEEP_FRAME(); \
        return unused; \
    }

CALLER(inner, enter_leaf())
CALLER(middle, inner(NULL))
CALLER(plain, middle(NULL))

FRAME static void recurse(int depth)
{
    volatile char room[32] = {0};
    if (depth > 1)
        recurse(depth - 1);
    else
        inner(NULL);
    room[0]++;
}
CALLER(deep, recurse(DEPTH))

CALLER(large_frame, volatile char room[LARGE_FRAME]; room[0] = 0; inner(NULL); room[0]++)
CALLER(large, volatile char room[LARGE_FRAME]; room[0] = 0; large_frame(NULL); room[0]++)

static volatile size_t variable_size = 200;
CALLER(variable, char *room = alloca(variable_size); memset(room, 1, variable_size); inner(room))

FRAME static void handler(int number)
{
    inner(NULL);
    KEEP_FRAME();
}

FRAME static void *handled(void *unused)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(SIDE_STACK), .ss_size = SIDE_STACK}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    KEEP_FRAME();
    return unused;
}

#if defined(__GLIBC__)
FRAME static void coroutine_entry(void)
{
    inner(NULL);
    KEEP_FRAME();
}

FRAME static void *coroutine(void *unused)
{
    static ucontext_t context, back;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(SIDE_STACK), .ss_size = SIDE_STACK};
    makecontext(&context, coroutine_entry, 0);
    swapcontext(&back, &context);
    return unused;
}
#else
#define coroutine plain
#endif

/* Two callers with frames of one size, each with a leaf of its own, in quick alternation. */
CALLER(left_leaf, sleep_for(1e-6))
CALLER(right_leaf, sleep_for(2e-6))
CALLER(left, volatile char room[20000]; room[0] = 0; left_leaf(NULL); room[0]++)
CALLER(right, volatile char room[20000]; room[0] = 1; right_leaf(NULL); room[0]++)
CALLER(alternate, __atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
       for (; variable_size; right(NULL)) left(NULL))

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
    } cases[] = {{"plain", plain},        {"deep", deep},       {"large", large},
                 {"variable", variable},  {"handled", handled}, {"coroutine", coroutine},
                 {"alternate", alternate}};
    pthread_attr_t roomy;
    pthread_attr_init(&roomy);
    pthread_attr_setstacksize(&roomy, 4 << 20);
    pthread_setattr_default_np(&roomy);
    spins = !strcmp(arguments[1], "spin");
    for (int i = 2; i < count; i++)
        for (size_t j = 0; j < sizeof(cases) / sizeof(cases[0]); j++)
            if (!strcmp(arguments[i], cases[j].name))
                start_thread_named(cases[j].name, cases[j].run, NULL);
    while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < count - 2)
        sleep_for(0.001);
    say_ready();
    await_end_of_input();
    _exit(0);
}
