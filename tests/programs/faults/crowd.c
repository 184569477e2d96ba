/* `threads N` keeps N threads alive at once; `processes N` runs N short ones in turn. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t everyone;

static void *wait_for_everyone(void *unused)
{
    pthread_barrier_wait(&everyone);
    return unused;
}

static int run_threads(int count)
{
    pthread_t *threads = calloc((size_t)count, sizeof(*threads));
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&everyone, NULL, (unsigned)count + 1);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, wait_for_everyone, NULL))
            exit(1);
    usleep(300000);
    pthread_barrier_wait(&everyone);
    int joined = 0;
    while (joined < count && pthread_join(threads[joined], NULL) == 0)
        joined++;
    free(threads);
    return joined;
}

static int run_processes(int count)
{
    int right = 0;
    for (int i = 0; i < count; i++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            _exit(i % 100);
        right += waitpid(child, &status, 0) == child && status == (i % 100) << 8;
    }
    return right;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    printf("%d\n", (strcmp(argv[1], "threads") ? run_processes : run_threads)(atoi(argv[2])));
    return 0;
}
