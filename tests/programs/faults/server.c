/*
 * A busy server that checks itself. Two threads pass numbers through pipes, one of them waiting in
 * epoll and the other computing. It answers each line on standard input with the number of rounds
 * so far, and exits 0 at the end of it. Anything unexpected aborts it, EINTR included, unless its
 * argument forgives so many.
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

static int requests[2], replies[2];
static atomic_long rounds;
static long forgiven;

static void *serve(void *unused)
{
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, requests[0], &event) == 0);
    for (;;) {
        long number;
        while (epoll_wait(poller, &event, 1, -1) != 1)
            CHECK(errno == EINTR && forgiven-- > 0);
        CHECK(read(requests[0], &number, sizeof(number)) == sizeof(number));
        number *= 3;
        CHECK(write(replies[1], &number, sizeof(number)) == sizeof(number));
    }
    return unused;
}

static void *ask(void *unused)
{
    for (long number = 0;; number++) {
        long answer;
        volatile long sum = 0;
        for (long i = 1; i <= 20000; i++)
            sum += i;
        CHECK(sum == 20000L * 20001 / 2);
        CHECK(write(requests[1], &number, sizeof(number)) == sizeof(number));
        CHECK(read(replies[0], &answer, sizeof(answer)) == sizeof(answer) && answer == 3 * number);
        rounds++;
    }
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    forgiven = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    CHECK(pipe(requests) == 0 && pipe(replies) == 0);
    CHECK(pthread_create(&thread, NULL, serve, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, ask, NULL) == 0);
    while (getchar() != EOF) {
        for (long before = rounds; rounds < before + 3;)
            usleep(200);
        printf("%ld\n", (long)rounds);
        fflush(stdout);
    }
    return 0;
}
