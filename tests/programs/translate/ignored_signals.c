/* Ignored signals interrupt nothing, and timeouts keep their deadlines. */
#include "check.h"
#include <sys/epoll.h>
#include <sys/socket.h>

static int ends[2];
static char bulk[1 << 20];

#define TIMES_OUT(call) \
    do { \
        double start = now(); \
        CHECK(call); \
        CHECK(now() - start > 0.095); \
        probe(); \
    } while (0)

static void *drain(void *unused)
{
    char bytes[65536];
    while (read(ends[0], bytes, sizeof(bytes)) > 0)
        usleep(3000);
    return NULL;
}

int main(void)
{
    struct timespec wait = {0, 100000000};
    struct epoll_event event;
    sigset_t wanted;
    pthread_t reader;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 100000}, sizeof(wait));
    signal(SIGALRM, SIG_IGN);
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGWINCH}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, NULL);
    if (!fork()) {
        signal(SIGALRM, SIG_DFL);
        alarm(20);
        for (pid_t parent = getppid(); !kill(parent, SIGALRM) && getppid() == parent;)
            usleep(2000);
        _exit(0);
    }
    TIMES_OUT(epoll_wait(epoll_create1(0), &event, 1, 100) == 0);
    TIMES_OUT(sigtimedwait(&wanted, NULL, &wait) == -1 && errno == EAGAIN);
    TIMES_OUT(nanosleep(&wait, NULL) == 0);
    TIMES_OUT(recv(ends[0], &event, 1, 0) == -1 && errno == EAGAIN);
    CHECK(!pipe(ends) && !pthread_create(&reader, NULL, drain, NULL));
    CHECK(write(ends[1], bulk, sizeof(bulk)) == sizeof(bulk));
    return report(0);
}
