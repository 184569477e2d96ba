#include "capture/process/target_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

/* For sandboxes that forbid process_vm_readv, and kernels built without it. */
static ssize_t read_through_procfs(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/mem", tid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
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
