/* Threads, and children that they fork halfway, each on a path that only its seed decides. */
#include "check.h"
#include <sys/prctl.h>

enum {
    THREADS = 6,
    ROUNDS = 400000
};

struct walk {
    uint64_t state;
    long leaves;
};

static void branch(struct walk *walk, int depth);

__attribute__((noinline)) static void leaf(struct walk *walk, int depth)
{
    walk->leaves++;
}

__attribute__((noinline)) static void twice(struct walk *walk, int depth)
{
    branch(walk, depth);
    branch(walk, depth);
}

__attribute__((noinline)) static void branch(struct walk *walk, int depth)
{
    static void (*const ways[])(struct walk *, int) = {leaf, twice, branch, twice};
    walk->state = walk->state * 6364136223846793005U + 1;
    ways[depth ? walk->state >> 62 : 0](walk, depth - 1);
}

__attribute__((noinline)) static long go(const char *kind, uintptr_t seed)
{
    struct walk walk = {seed};
    char name[16];
    snprintf(name, sizeof(name), "%s%d", kind, (int)seed);
    prctl(PR_SET_NAME, name);
    for (int i = 0; i < ROUNDS; i++)
        branch(&walk, 4);
    return walk.leaves;
}

static void *run(void *seed)
{
    long leaves = go("thread", (uintptr_t)seed);
    pid_t child = fork();
    leaves = (child ? leaves : 0) + go(child ? "thread" : "child", (uintptr_t)seed);
    dprintf(1, "%s%d %ld\n", child ? "thread" : "child", (int)(uintptr_t)seed, leaves);
    if (!child)
        _exit(0);
    CHECK(waitpid(child, NULL, 0) == child);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, run, (void *)i));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
