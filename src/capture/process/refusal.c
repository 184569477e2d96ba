#include "capture/process/refusal.h"

#include "base/file.h"
#include "capture/process/procfs.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>

#define GAIN_PRIVILEGE "run footfall as root (in a container, with --cap-add SYS_PTRACE)"

static struct thread_status own_status(void)
{
    struct thread_status status = {0};
    procfs_read_status((uint32_t)getpid(), &status);
    return status;
}

bool refusal_is_privileged(void)
{
    return own_status().effective_capabilities >> CAP_SYS_PTRACE & 1;
}

int refusal_yama_scope(void)
{
    AUTO_FREE char *text = file_read_text("/proc/sys/kernel/yama/ptrace_scope");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

const char *refusal_yama_remedy(void)
{
    int scope = refusal_yama_scope();
    if (scope >= 3)
        return "only a reboot with a lower kernel.yama.ptrace_scope lifts this";
    if (!scope || refusal_is_privileged())
        return NULL;
    return scope == 1 ? "let footfall start the program, run footfall as root, or run "
                        "`sudo sysctl kernel.yama.ptrace_scope=0`"
                      : "run footfall as root, or run `sudo sysctl kernel.yama.ptrace_scope=0`";
}

static bool has_our_ids(const struct thread_status *status)
{
    for (size_t i = 0; i < COUNT_OF(status->uids); i++)
        if (status->uids[i] != getuid() || status->gids[i] != getgid())
            return false;
    return true;
}

/* The kernel gives root the files in /proc of a process that is not dumpable. */
bool refusal_is_dumpable(uint32_t tid, const struct thread_status *status)
{
    char path[32];
    struct stat file;
    snprintf(path, sizeof(path), "/proc/%u/mem", tid);
    return stat(path, &file) || file.st_uid == status->uids[1];
}

static bool descends_from_us(struct thread_status status)
{
    while (status.parent && status.parent != (uint32_t)getpid())
        if (!procfs_read_status(status.parent, &status))
            return false;
    return status.parent != 0;
}

/* The kernel's own order of checks. NULL if none of them fails. */
static struct error *explain_permission(uint32_t tid, const struct thread_status *status)
{
    if (!refusal_is_privileged()) {
        if (!has_our_ids(status))
            return error_remedy(error_create("it belongs to another user or group (uid %u, gid %u)",
                                             status->uids[1], status->gids[1]),
                                "run footfall as that user, or " GAIN_PRIVILEGE);
        if (!refusal_is_dumpable(tid, status))
            return error_remedy(error_create("it is not dumpable, having changed its user or "
                                             "called prctl(PR_SET_DUMPABLE, 0)"),
                                GAIN_PRIVILEGE);
        if (status->permitted_capabilities & ~own_status().permitted_capabilities)
            return error_remedy(error_create("it has capabilities that footfall lacks"),
                                GAIN_PRIVILEGE);
    }
    int scope = refusal_yama_scope();
    const char *remedy = refusal_yama_remedy();
    if (remedy && (scope > 1 || !descends_from_us(*status)))
        return error_remedy(error_create("Yama forbids it (kernel.yama.ptrace_scope is %d)", scope),
                            "%s", remedy);
    return NULL;
}

static struct error *explain(uint32_t tid, const struct thread_status *status, int number)
{
    if (!status->has_memory)
        return error_create("it is a kernel thread");
    if (number != EPERM && number != EACCES && number != ENOSYS)
        return NULL;
    TRY(explain_permission(tid, status));
    struct thread_status tracer;
    if (status->tracer && procfs_read_status(status->tracer, &tracer))
        return error_remedy(
            error_create("it is already traced by %s (pid %u)", tracer.name, tracer.pid),
            "detach that tracer first");
    return error_remedy(error_create("a seccomp filter or a security module forbids it"),
                        GAIN_PRIVILEGE ", or allow ptrace in the sandbox's policy");
}

struct error *refusal_explain(uint32_t tid, int number)
{
    struct thread_status status;
    bool exists = procfs_read_status(tid, &status);
    if (!exists && errno != ENOENT && errno != ESRCH)
        return error_errno(errno, "cannot attach to process %u", tid);
    if (!exists || status.state == 'Z' || status.state == 'X')
        return error_errno(ESRCH, "cannot attach to process %u", tid);
    struct error *error = explain(tid, &status, number);
    if (!error)
        return error_errno(number, "cannot attach to process %u (%s)", status.pid, status.name);
    error->number = number;
    return error_wrap(error, "cannot attach to process %u (%s)", status.pid, status.name);
}

struct error *refusal_check(uint32_t pid)
{
    AUTO(vector_deinit) u32_vector tids = {0};
    error_discard(procfs_list_threads(pid, &tids));
    /* The first thread may have ended while the others run on. */
    vector_for_each(tid, &tids) {
        struct thread_status status;
        char path[32];
        if (!procfs_read_status(*tid, &status) || !status.has_memory)
            continue;
        snprintf(path, sizeof(path), "/proc/%u/mem", *tid);
        AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
        if (memory >= 0)
            return NULL;
        if (errno != ENOENT && errno != ESRCH)
            return refusal_explain(*tid, errno);
    }
    return refusal_explain(pid, ESRCH);
}
