#include "capture/wall/cause.h"

#include "capture/process/target_memory.h"
#include "capture/wall/lock.h"
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_NAMED_DESCRIPTORS = 3,
    SELECT_LIMIT = 1024
};

typedef void describer(const struct wait_site *site, struct buffer *text);

static void describe_descriptor(const struct wait_site *site, struct buffer *text)
{
    descriptor_describe(&site->wall->descriptors, site->thread->tid, (int)site->entry->arguments[0],
                        text);
}

static void describe_file_lock(const struct wait_site *site, struct buffer *text)
{
    buffer_append_string(text, "lock on ");
    describe_descriptor(site, text);
}

static void describe_epoll(const struct wait_site *site, struct buffer *text)
{
    describe_descriptor(site, text);
    epoll_set_describe(&site->wall->epoll_sets, &site->wall->descriptors, site->thread->tid,
                       (int)site->entry->arguments[0], site->thread->off_cpu.stack, text);
}

static void describe_set(const struct wait_site *site, const int *descriptors, size_t count,
                         struct buffer *text)
{
    if (!count)
        buffer_append_string(text, "sleep");
    else if (count > MOST_NAMED_DESCRIPTORS)
        buffer_append_string(text, "any of many descriptors");
    else
        for (size_t i = 0; i < count; i++) {
            buffer_append_string(text, i ? " or " : "");
            descriptor_describe(&site->wall->descriptors, site->thread->tid, descriptors[i], text);
        }
}

static void describe_poll(const struct wait_site *site, struct buffer *text)
{
    struct pollfd entries[16];
    int descriptors[COUNT_OF(entries)];
    size_t wanted = (uint32_t)site->entry->arguments[1], count = 0;
    if (!wanted && !strcmp(site->call, "ppoll") && !site->entry->arguments[2]) {
        buffer_append_string(text, "signal"); /* ppoll() for ever is AArch64's pause() */
        return;
    }
    if (wanted > COUNT_OF(entries)) {
        describe_set(site, NULL, wanted, text);
        return;
    }
    size_t size = target_memory_read(site->thread->tid, site->entry->arguments[0], entries,
                                     wanted * sizeof(*entries));
    for (size_t i = 0; i < size / sizeof(*entries); i++)
        if (entries[i].fd >= 0)
            descriptors[count++] = entries[i].fd;
    describe_set(site, descriptors, count, text);
}

static void describe_select(const struct wait_site *site, struct buffer *text)
{
    enum {
        SET_COUNT = 3
    };
    uint8_t sets[SET_COUNT][SELECT_LIMIT / CHAR_BIT] = {0};
    int descriptors[MOST_NAMED_DESCRIPTORS + 1];
    size_t limit = (uint32_t)site->entry->arguments[0], count = 0;
    if (limit > SELECT_LIMIT) {
        describe_set(site, NULL, limit, text);
        return;
    }
    for (size_t set = 0; set < SET_COUNT; set++)
        if (site->entry->arguments[1 + set])
            target_memory_read(site->thread->tid, site->entry->arguments[1 + set], sets[set],
                               (limit + CHAR_BIT - 1) / CHAR_BIT);
    for (size_t bit = 0; bit < limit && count < COUNT_OF(descriptors); bit++) {
        size_t byte = bit / CHAR_BIT;
        if ((sets[0][byte] | sets[1][byte] | sets[2][byte]) >> bit % CHAR_BIT & 1)
            descriptors[count++] = (int)bit;
    }
    describe_set(site, descriptors, count, text);
}

static void describe_path(const struct wait_site *site, uint64_t address, struct buffer *text)
{
    char path[PATH_MAX];
    path[target_memory_read(site->thread->tid, address, path, sizeof(path) - 1)] = '\0';
    buffer_printf(text, "file %s", path);
}

static void describe_first_path(const struct wait_site *site, struct buffer *text)
{
    describe_path(site, site->entry->arguments[0], text);
}

static void describe_second_path(const struct wait_site *site, struct buffer *text)
{
    describe_path(site, site->entry->arguments[1], text);
}

static void describe_identified(const struct wait_site *site, struct buffer *text)
{
    buffer_printf(text, "System V %s %d", site->call[0] == 's' ? "semaphore" : "message queue",
                  (int)site->entry->arguments[0]);
}

/* Each name has a space on both sides. */
static const struct {
    const char *calls;
    describer *describe;
    const char *words; /* if there is no more to say */
} causes[] = {
    {" futex futex_time64 ", lock_describe},
    {" epoll_wait epoll_pwait epoll_pwait2 ", describe_epoll},
    {" read write readv writev pread64 pwrite64 preadv pwritev "
     "preadv2 pwritev2 recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg accept accept4 connect "
     "sendfile sendfile64 splice tee vmsplice copy_file_range fsync fdatasync sync_file_range "
     "syncfs fallocate ftruncate readahead fadvise64 getdents64 fstat ioctl io_uring_enter "
     "mq_timedreceive mq_timedsend ",
     describe_descriptor},
    {" nanosleep clock_nanosleep clock_nanosleep_time64 ", NULL, "sleep"},
    {" poll ppoll ppoll_time64 ", describe_poll},
    {" select _newselect pselect6 pselect6_time64 ", describe_select},
    {" flock fcntl fcntl64 ", describe_file_lock},
    {" open creat stat lstat access unlink rename mkdir rmdir truncate execve ",
     describe_first_path},
    {" openat openat2 newfstatat statx faccessat faccessat2 unlinkat renameat renameat2 mkdirat ",
     describe_second_path},
    {" wait4 waitid waitpid vfork clone clone3 ", NULL, "child process"},
    {" pause rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 ", NULL, "signal"},
    {" semop semtimedop semtimedop_time64 msgrcv msgsnd ", describe_identified},
    {" io_getevents io_pgetevents ", NULL, "asynchronous I/O"},
    {" mmap mmap2 munmap mremap mprotect madvise brk mlock msync ", NULL, "address space"},
};

static void describe_call(const struct wait_site *site, struct buffer *text)
{
    char padded[64];
    snprintf(padded, sizeof(padded), " %s ", site->call);
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (!strstr(causes[i].calls, padded))
            continue;
        if (causes[i].describe)
            causes[i].describe(site, text);
        else
            buffer_append_string(text, causes[i].words);
        return;
    }
    buffer_printf(text, "system call %s", site->call);
}

void cause_find(const struct wait_site *site)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    if (site->state == 'T' || site->state == 't')
        buffer_append_string(&text,
                             site->state == 'T' ? "stopped by a signal" : "stopped by a debugger");
    else if (site->entry->number < 0)
        buffer_append_string(&text, "page fault");
    else if (site->call)
        describe_call(site, &text);
    else
        buffer_printf(&text, "system call %" PRId64, site->entry->number);
    site->thread->off_cpu.cause =
        recording_intern_string(site->wall->recording, buffer_string(&text));
}
