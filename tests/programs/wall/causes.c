/* One thread for each kind of wait, named after it, until standard input ends. */
#include "common.h"
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, inheriting_lock, *heap_lock;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t free_slots;
static struct {
    char header[256];
    pthread_mutex_t lock;
} shard;
static int pipe_ends[2], listener, client, server, unix_listener;
static volatile char *missing_page;
static pthread_t sleeper;

static int watch_several(void)
{
    int set = epoll_create1(0), watched[] = {pipe_ends[0], listener, client, server};
    for (size_t i = 0; i < sizeof(watched) / sizeof(*watched); i++)
        epoll_ctl(set, EPOLL_CTL_ADD, watched[i], &(struct epoll_event){.events = EPOLLIN});
    return set;
}

#define WAITER(name, statement) \
    FRAME static void *wait_##name(void *unused) \
    { \
        char byte = 0; \
        statement; \
        KEEP_FRAME(); \
        return byte ? unused : NULL; \
    }

WAITER(mutex, pthread_mutex_lock(&table_lock))
WAITER(member, pthread_mutex_lock(&shard.lock))
WAITER(heap, pthread_mutex_lock(heap_lock))
WAITER(inherit, pthread_mutex_lock(&inheriting_lock))
WAITER(condition, pthread_mutex_lock(&queue_lock); pthread_cond_wait(&queue_filled, &queue_lock))
WAITER(rwlock, pthread_rwlock_rdlock(&index_lock))
WAITER(semaphore, sem_wait(&free_slots))
WAITER(join, pthread_join(sleeper, NULL))
WAITER(sleep, sleep_for(1000))
WAITER(pipe, byte = (char)read(pipe_ends[0], &byte, 1))
WAITER(poll, poll(&(struct pollfd){pipe_ends[0], POLLIN, 0}, 1, -1))
WAITER(select, fd_set set; FD_ZERO(&set); FD_SET(pipe_ends[0], &set);
       select(pipe_ends[0] + 1, &set, NULL, NULL, NULL))
WAITER(epoll, epoll_wait(watch_several(), &(struct epoll_event){0}, 1, -1))
WAITER(eventfd, eventfd_read(eventfd(0, 0), &(eventfd_t){0}))
WAITER(accept, byte = (char)accept(listener, NULL, NULL))
WAITER(receive, recv(client, &byte, 1, 0))
WAITER(unix, byte = (char)accept(unix_listener, NULL, NULL))
WAITER(flock, flock(open("locked", O_RDONLY), LOCK_EX))
WAITER(fifo, byte = (char)open("fifo", O_RDONLY))
WAITER(child, wait(NULL))
WAITER(signal, pause())
WAITER(fault, byte = *missing_page)

static void open_sockets(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_un path = {AF_UNIX, "service socket"};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    client = socket(AF_INET, SOCK_STREAM, 0);
    unix_listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)}) ||
        connect(client, (void *)&address, sizeof(address)) ||
        (server = accept(listener, NULL, NULL)) < 0 ||
        bind(unix_listener, (void *)&path, sizeof(path)) || listen(unix_listener, 1))
        abort();
    printf("port %d\n", ntohs(address.sin_port));
}

/* A page whose fault nobody serves. NULL where the kernel has no userfaultfd. */
static char *map_missing_page(void)
{
    size_t size = (size_t)getpagesize();
    int faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register range = {{(uintptr_t)page, size}, UFFDIO_REGISTER_MODE_MISSING, 0};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
        ioctl(faults, UFFDIO_REGISTER, &range))
        return NULL;
    return page;
}

static void take_locks(void)
{
    pthread_mutexattr_t inherit;
    pthread_mutexattr_init(&inherit);
    pthread_mutexattr_setprotocol(&inherit, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&inheriting_lock, &inherit);
    heap_lock = calloc(1, sizeof(*heap_lock));
    sem_init(&free_slots, 0, 0);
    pthread_mutex_lock(&table_lock);
    pthread_mutex_lock(&shard.lock);
    pthread_mutex_lock(heap_lock);
    pthread_mutex_lock(&inheriting_lock);
    pthread_rwlock_wrlock(&index_lock);
    flock(open("locked", O_RDWR | O_CREAT, 0600), LOCK_EX);
    printf("heap_lock %p\n", (void *)heap_lock);
}

#define START(name) start_thread_named(#name, wait_##name, NULL)

int main(void)
{
    struct stat pipe_file;
    if (pipe(pipe_ends) || fstat(pipe_ends[0], &pipe_file) || mkfifo("fifo", 0600))
        return 1;
    if (!fork()) {
        await_end_of_input();
        _exit(0);
    }
    printf("pipe %lu\n", (unsigned long)pipe_file.st_ino);
    take_locks();
    open_sockets();
    sleeper = START(sleep);
    START(mutex), START(member), START(heap), START(inherit), START(condition), START(rwlock);
    START(semaphore), START(join), START(pipe), START(poll), START(select), START(epoll);
    START(eventfd), START(accept), START(receive), START(unix), START(flock), START(fifo);
    START(child), START(signal);
    if ((missing_page = map_missing_page()))
        START(fault);
    say_ready();
    await_end_of_input();
    _exit(0);
}
