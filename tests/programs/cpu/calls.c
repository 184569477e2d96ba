/* Ordinary call chains. */
#include "cpu/busy.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;

FRAME static void leaf(void)
{
    burn(100000);
}

/* These two need a frame pointer at any level of optimisation. */
FRAME static void aligned(void)
{
    _Alignas(128) volatile char block[128];
    block[0] = 1;
    leaf();
    sink += block[0];
}

FRAME static void sized(long size)
{
    volatile char *block = alloca(size % 64 + 16);
    block[0] = 1;
    aligned();
    sink += block[0];
}

FRAME static void chain(long ms)
{
    FOR_MS(ms)
        sized(end);
}

FRAME static void *worker(void *ms)
{
    prctl(PR_SET_NAME, "worker");
    chain((long)ms);
    return NULL;
}

FRAME static void family(long ms)
{
    pthread_t thread;
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_NAME, "child");
        chain(ms);
        _exit(0);
    }
    pthread_create(&thread, NULL, worker, (void *)ms);
    chain(ms);
    pthread_join(thread, NULL);
    waitpid(child, NULL, 0);
}

/* Nearly all of the time goes to prologues, epilogues and the PLT. */
FRAME static long tiny(long a, long b, long c)
{
    static const char *volatile text = "";
    return (long)strlen(text) + a * b + c + (long)strlen(text);
}

FRAME static void edges(long ms)
{
    FOR_MS(ms)
        for (long i = 0; i < 50000; i++)
            sink = tiny(i, end, ms);
}

FRAME static int compare(const void *a, const void *b)
{
    burn(50);
    return *(const int *)a - *(const int *)b;
}

FRAME static void callback(long ms)
{
    int numbers[500];
    FOR_MS(ms) {
        for (int i = 0; i < 500; i++)
            numbers[i] = i * 7919 % 503;
        qsort(numbers, 500, sizeof(int), compare);
    }
}

FRAME static void vdso(long ms)
{
    struct timespec now;
    FOR_MS(ms)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

static volatile sig_atomic_t handled;
static volatile long handler_ms;

FRAME static void handler(int number)
{
    chain(handler_ms);
    handled = 1;
}

FRAME static void interrupted(void)
{
    while (!handled)
        continue;
}

FRAME static void signals(long ms)
{
    handler_ms = ms;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = handler}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    interrupted();
}

/* A call that never returns is the last instruction of its function. */
FRAME _Noreturn static void finish(long ms)
{
    chain(ms);
    exit(0);
}

FRAME static void no_return(long ms)
{
    finish(ms);
}

FRAME static void kernel(long ms)
{
    static char zeroes[1 << 20];
    FILE *source = fopen("/dev/zero", "r");
    FOR_MS(ms)
        sink = read(fileno(source), zeroes, sizeof(zeroes));
    fclose(source);
}

/* The buffer's pages are never touched, and the kernel's copy cannot cross such a page. */
FRAME static void hollow(long ms)
{
    volatile char unused[20000];
    unused[0] = 1;
    chain(ms);
    sink += unused[0];
}

FRAME static void *hollow_worker(void *ms)
{
    hollow((long)ms);
    return NULL;
}

FRAME static void holes(long ms)
{
    pthread_t thread;
    pthread_create(&thread, NULL, hollow_worker, (void *)ms);
    hollow(ms);
    pthread_join(thread, NULL);
}

FRAME static void nap(long ms)
{
    usleep(ms * 1000);
}

FRAME static void crash(long ms)
{
    chain(ms);
    raise(SIGSEGV);
}

/* Says "ready", then starts a thread for each line that it reads, beside one that it has. */
FRAME static void server(long ms)
{
    pthread_t early, late;
    pthread_create(&early, NULL, worker, (void *)3600000);
    puts("ready");
    fflush(stdout);
    while (getchar() == '\n') {
        pthread_create(&late, NULL, worker, (void *)ms);
        pthread_join(late, NULL);
        puts("done");
        fflush(stdout);
    }
}

SCENARIOS({"chain", chain}, {"family", family}, {"edges", edges}, {"callback", callback},
          {"vdso", vdso}, {"signals", signals}, {"no_return", no_return}, {"kernel", kernel},
          {"holes", holes}, {"nap", nap}, {"crash", crash}, {"server", server})
