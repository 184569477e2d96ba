/*
 * fragile THREADS [busy]: threads in the calls that any ptrace stop breaks, until standard input
 * ends. Then it prints how many failed with EINTR, and how many timeouts came early. A `busy`
 * thread is on a CPU most of the time, and so is often caught on its way into a call.
 */
#include "common.h"
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>

static atomic_long calls, interrupted, early;
static int semaphore, busy;

FRAME static long wait_once(long kind, int poller, int connection, struct timespec timeout)
{
    sigset_t never;
    char byte;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);
    if (kind == 0)
        return epoll_wait(poller, &(struct epoll_event){0}, 1, (int)(timeout.tv_nsec / 1000000));
    if (kind == 1)
        return semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &timeout);
    if (kind == 2)
        return sigtimedwait(&never, NULL, &timeout);
    return recv(connection, &byte, 1, 0);
}

static void *run(void *argument)
{
    long kind = (long)argument % 4;
    struct timespec timeout = {0, busy ? (kind ? 1000 : 1000000) : 50000000};
    int poller = epoll_create1(0), pair[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, timeout.tv_nsec / 1000},
               sizeof(struct timeval));
    for (;; calls++) {
        spin_until(now() + (busy ? 0.00005 : 0));
        double start = now();
        if (wait_once(kind, poller, pair[0], timeout) < 0 && errno == EINTR)
            interrupted++;
        else if (kind != 3 && now() - start < (double)timeout.tv_nsec / 1e9) /* recv counts ticks */
            early++;
    }
    return NULL;
}

int main(int count, char **arguments)
{
    busy = count > 2;
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    for (long i = 0; i < strtol(arguments[1], NULL, 10); i++)
        start_thread_named("fragile", run, (void *)i);
    say_ready();
    await_end_of_input();
    printf("calls %ld\ninterrupted %ld\nearly %ld\n", calls, interrupted, early);
    semctl(semaphore, 0, IPC_RMID);
}
