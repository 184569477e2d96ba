/* Threads that spin, wait in epoll, and come and go, under a timer signal, until input ends. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

static atomic_bool ending;
static atomic_int faults;

static void on_timer(int signal)
{
    (void)signal;
}

static void *spin(void *argument)
{
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
    while (!ending) {
        for (volatile int i = 0; i < 2000; i++)
            continue;
        usleep(100);
    }
    return argument;
}

__attribute__((noipa)) static void *finish(void *argument)
{
    return argument;
}

static void *do_nothing(void *argument)
{
    return finish(argument);
}

static void *churn(void *argument)
{
    for (pthread_t thread; !ending; usleep(2000))
        faults += pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL);
    return argument;
}

int main(void)
{
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer, NULL);
    signal(SIGALRM, on_timer);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, spin, NULL);
    pthread_create(&threads[1], NULL, churn, NULL);

    int set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
    faults += epoll_wait(set, &event, 1, -1) != 1;
    ending = 1;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    printf("%d faults\n", faults);
    return 0;
}
