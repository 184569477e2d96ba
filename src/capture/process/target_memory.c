#include "capture/process/target_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

static int open_memory(uint32_t tid, int flags)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/mem", tid);
    return open(path, flags | O_CLOEXEC);
}

/* For sandboxes that forbid process_vm_readv, and kernels built without it. */
static ssize_t read_through_procfs(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    AUTO_CLOSE int memory = open_memory(tid, O_RDONLY);
    return memory < 0 ? -1 : pread(memory, bytes, size, (off_t)address);
}

size_t target_memory_read(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t copied = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    if (copied < 0 && (errno == EPERM || errno == ENOSYS))
        copied = read_through_procfs(tid, address, bytes, size);
    return copied < 0 ? 0 : (size_t)copied;
}

bool target_memory_write(uint32_t tid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec local = {(void *)bytes, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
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
