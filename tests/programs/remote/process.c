/* A process to follow through gdbserver or in qemu-user. Its argument says what it does. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

volatile unsigned result, signals;

KEPT unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KEPT static int compare(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

KEPT static void sort(int count)
{
    int numbers[256];
    for (int i = 0; i < count; i++)
        numbers[i] = i * 37 % 101;
    qsort(numbers, (size_t)count, sizeof(int), compare);
}

KEPT static void on_signal(int number)
{
    signals++;
}

KEPT static void *worker(void *argument)
{
    result = fibonacci(8);
    return NULL;
}

KEPT static void spin(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    while (access("enough", F_OK))
        result = fibonacci(24);
}

KEPT void begin(const char *what)
{
    if (!strcmp(what, "sort")) {
        result = fibonacci(6);
        sort(12);
    } else if (!strcmp(what, "long")) {
        for (int i = 0; i < 1000; i++)
            sort(256);
    } else if (!strcmp(what, "signals")) {
        for (int i = 0; i < 3; i++)
            kill(getpid(), SIGUSR1);
    } else if (!strcmp(what, "threads")) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, worker, NULL);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
    } else if (!strcmp(what, "fork")) {
        if (!fork())
            _exit((int)fibonacci(10));
        wait((int *)&result);
    } else if (!strcmp(what, "crash")) {
        result = *(volatile unsigned *)(unsigned long)signals;
    } else if (!strcmp(what, "spin")) {
        spin();
    }
}

KEPT void finished(void)
{
    FILE *file = fopen("finished", "w");
    fprintf(file, "%u signals, result %u\n", signals, result);
    fclose(file);
}

int main(int count, char **arguments)
{
    signal(SIGUSR1, on_signal);
    begin(arguments[count - 1]);
    finished();
    return 7;
}
