/*
 * Something to look at in every panel: two phases one after the other, a thread that only waits,
 * a branch that goes one way three times in four, and a function that never runs.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static volatile long sink;

static __attribute__((noinline)) void polish(long rounds)
{
    for (long i = 0; i < rounds; i++)
        sink += i; /* <b>hot</b> & "line" </script> */
}

static __attribute__((noinline)) void scrap(void)
{
    sink = -1; /* never runs */
}

static __attribute__((noinline)) void first_phase(long rounds)
{
    polish(2 * rounds);
    sink = 0; /* first phase done */
}

static __attribute__((noinline)) void second_phase(long rounds)
{
    for (int piece = 0; piece < 4; piece++) {
        if (piece == 3)
            polish(rounds);
    }
}

static void *doze(void *pipe_ends)
{
    char byte;
    pthread_setname_np(pthread_self(), "dozer");
    sink = read(*(int *)pipe_ends, &byte, 1);
    return NULL;
}

int main(int count, char **arguments)
{
    long rounds = strtol(arguments[1], NULL, 10);
    int ends[2];
    pthread_t dozer;
    if (pipe(ends) || pthread_create(&dozer, NULL, doze, ends))
        return 1;
    first_phase(rounds);
    second_phase(rounds);
    if (count > 9)
        scrap();
    close(ends[1]);
    return pthread_join(dozer, NULL);
}
