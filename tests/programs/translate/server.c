/* Runs until its input ends, checking itself: threads that block, compute, take signals,
 * come and go, run new code and fork. It answers each byte of input with a dot. */
#include "check.h"
#include <poll.h>
#include <sys/epoll.h>

static volatile int ending, lenient;

static void tick(int signal, siginfo_t *details, void *context)
{
    for (double start = now(); now() - start < 0.0005;)
        probe();
}

static void *compute(void *unused)
{
    char text[64];
    for (long number = 0; !ending; number++) {
        snprintf(text, sizeof(text), "%ld", number * 7919);
        CHECK(atol(text) == number * 7919);
        if (number % 2000 == 0)
            usleep(1000);
    }
    return NULL;
}

static void *block(void *unused)
{
    struct epoll_event event;
    for (int set = epoll_create1(0); !ending;)
        CHECK(epoll_wait(set, &event, 1, 200) == 0 || (errno == EINTR && lenient-- > 0));
    return NULL;
}

static void *pass(void *argument)
{
    return argument;
}

static void *multiply(void *unused)
{
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, "\xb8\0\0\0\0\xc3", 6); /* mov eax, N; ret */
    for (uint8_t round = 0; !ending; round++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, pass, NULL) && !pthread_join(thread, NULL));
        for (int i = 0; i < 20; i++) {
            code[1] = (uint8_t)(round + i);
            CHECK(((int (*)(void))code)() == code[1]);
        }
        pid_t child = fork();
        if (!child)
            _exit(round % 100);
        CHECK(status_of(child) == round % 100 << 8);
        CHECK(!poll(NULL, 0, 3));
    }
    return NULL;
}

/* An argument allows for the one EINTR that a recorder can leave behind as it dies. */
int main(int count, char **words)
{
    void *(*jobs[])(void *) = {compute, block, multiply};
    pthread_t threads[3];
    sigset_t alarm;
    lenient = count > 1;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, jobs[i], NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    handle(SIGALRM, tick, SA_RESTART);
    alarm_every(5000);
    dprintf(1, "ready\n");
    ssize_t got;
    for (char byte; (got = read(0, &byte, 1)) > 0;)
        CHECK(write(1, ".", 1) == 1);
    CHECK(got == 0);
    ending = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    dprintf(1, "done\n");
    return 0;
}
