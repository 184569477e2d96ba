#include "capture/process/target_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    COMPARED_STACK_SIZE = 2048
};

static int open_memory(uint32_t tid, int flags)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/mem", tid);
    return open(path, flags | O_CLOEXEC);
}

/* For sandboxes that forbid process_vm_readv, and kernels built without it. */
static size_t gather_through_procfs(uint32_t tid, const struct iovec *into,
                                    const struct iovec *from, size_t count)
{
    AUTO_CLOSE int memory = open_memory(tid, O_RDONLY);
    size_t total = 0;
    for (size_t i = 0; i < count && memory >= 0; i++) {
        ssize_t copied =
            pread(memory, into[i].iov_base, into[i].iov_len, (off_t)(uintptr_t)from[i].iov_base);
        total += (size_t)MAX(copied, 0);
        if (copied != (ssize_t)into[i].iov_len)
            break;
    }
    return total;
}

size_t target_memory_gather(uint32_t tid, const struct iovec *into, const struct iovec *from,
                            size_t count)
{
    ssize_t copied = process_vm_readv((pid_t)tid, into, count, from, count, 0);
    if (copied < 0 && (errno == EPERM || errno == ENOSYS))
        return gather_through_procfs(tid, into, from, count);
    return (size_t)MAX(copied, 0);
}

size_t target_memory_read(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec from = memory_place(address, size);
    return target_memory_gather(tid, &(struct iovec){bytes, size}, &from, 1);
}

bool target_stack_is_unchanged(uint32_t tid, uint64_t address, const uint8_t *stack, size_t size)
{
    uint8_t now[COMPARED_STACK_SIZE];
    size = MIN(size, sizeof(now));
    return size && target_memory_read(tid, address, now, size) == size && !memcmp(now, stack, size);
}

bool target_memory_write(uint32_t tid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec local = {(void *)bytes, size};
    struct iovec remote = memory_place(address, size);
    ssize_t copied = process_vm_writev((pid_t)tid, &local, 1, &remote, 1, 0);
    if (copied < 0 && (errno == EPERM || errno == ENOSYS))
        return target_memory_patch(tid, address, bytes, size);
    return copied == (ssize_t)size;
}

bool target_memory_patch(uint32_t tid, uint64_t address, const void *bytes, size_t size)
{
    AUTO_CLOSE int memory = open_memory(tid, O_WRONLY);
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}
