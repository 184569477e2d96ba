/* Answers each number on standard input with its square, while other threads compute, wait and
 * take signals. Anything unexpected aborts it. The other programs here do the same. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

static int ends[2];
static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    signals++;
}

static void *produce(void *unused)
{
    for (long number = 0;; number++) {
        volatile long sum = 0;
        for (long i = 1; i <= 100000; i++)
            sum += i;
        sig_atomic_t before = signals;
        CHECK(sum == 5000050000 && raise(SIGUSR1) == 0 && signals == before + 1);
        CHECK(write(ends[1], &number, sizeof(number)) == sizeof(number));
        CHECK(poll(NULL, 0, 1) == 0);
    }
    return unused;
}

static void *consume(void *unused)
{
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event) == 0);
    for (long expected = 0, number;; expected++) {
        CHECK(epoll_wait(poller, &event, 1, -1) == 1);
        CHECK(read(ends[0], &number, sizeof(number)) == sizeof(number) && number == expected);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    signal(SIGUSR1, count_signal);
    CHECK(pipe(ends) == 0 && pthread_create(&thread, NULL, produce, NULL) == 0 &&
          pthread_create(&thread, NULL, consume, NULL) == 0);
    for (char line[32]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
        long number = strtol(line, NULL, 10);
        printf("%ld\n", number * number);
    }
    return ferror(stdin);
}
