#include "capture/process/procfs.h"

#include "base/file.h"
#include "base/text.h"
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode, which the kernel fixes */

/* The text after "\nKEY:\t", or "" if there is no such line. The kernel escapes a newline in the
 * thread's name, so the name cannot pass for a key. */
static const char *status_field(const char *text, const char *key)
{
    char pattern[32];
    int length = snprintf(pattern, sizeof(pattern), "\n%s:\t", key);
    const char *line = strstr(text, pattern);
    return line ? line + length : "";
}

static uint32_t status_number(const char *text, const char *key)
{
    return (uint32_t)strtoul(status_field(text, key), NULL, 10);
}

static void status_ids(const char *text, const char *key, uint32_t ids[3])
{
    char *next = (char *)status_field(text, key);
    for (size_t i = 0; i < 3; i++)
        ids[i] = (uint32_t)strtoul(next, &next, 10);
}

static void status_name(const char *text, char name[THREAD_NAME_SIZE])
{
    size_t length = 0;
    if (!text_starts_with(text, "Name:\t"))
        return;
    for (text += strlen("Name:\t"); *text && *text != '\n' && length < THREAD_NAME_SIZE - 1;
         text++) {
        bool escaped = *text == '\\' && (text[1] == 'n' || text[1] == '\\');
        text += escaped;
        name[length++] = (char)(escaped && *text == 'n' ? '\n' : *text);
    }
}

bool procfs_read_status(uint32_t tid, struct thread_status *status)
{
    AUTO_FREE char *text = file_read_text("/proc/%u/status", tid);
    if (!text)
        return false;
    *status = (struct thread_status){
        .state = *status_field(text, "State"),
        .pid = status_number(text, "Tgid"),
        .parent = status_number(text, "PPid"),
        .tracer = status_number(text, "TracerPid"),
        .inner_tid = tid,
        .permitted_capabilities = strtoull(status_field(text, "CapPrm"), NULL, 16),
        .effective_capabilities = strtoull(status_field(text, "CapEff"), NULL, 16),
        .pending_signals = strtoull(status_field(text, "SigPnd"), NULL, 16),
        .blocked_signals = strtoull(status_field(text, "SigBlk"), NULL, 16),
        .caught_signals = strtoull(status_field(text, "SigCgt"), NULL, 16),
        .seccomp = status_number(text, "Seccomp"),
        .sleeps = strtoull(status_field(text, "voluntary_ctxt_switches"), NULL, 10),
        .has_memory = *status_field(text, "VmSize") != '\0',
    };
    status_name(text, status->name);
    status_ids(text, "Uid", status->uids);
    status_ids(text, "Gid", status->gids);

    /* NSpid has one number for each namespace, the innermost last. */
    for (char *next = (char *)status_field(text, "NSpid"); *next >= '0' && *next <= '9';) {
        status->inner_tid = (uint32_t)strtoul(next, &next, 10);
        next += *next == '\t';
    }
    return true;
}

bool procfs_list_numbers(const char *folder, u32_vector *numbers)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            vector_push(numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(listing);
    return true;
}

void procfs_parse_numbers(const char *text, u32_vector *numbers)
{
    for (char *end;; text = end) {
        uint32_t number = (uint32_t)strtoul(text, &end, 10);
        if (end == text)
            return;
        vector_push(numbers, number);
    }
}

struct error *procfs_list_threads(uint32_t pid, u32_vector *tids)
{
    char folder[32];
    snprintf(folder, sizeof(folder), "/proc/%u/task", pid);
    tids->count = 0;
    int number = procfs_list_numbers(folder, tids) ? 0 : errno;
    if (number == ENOENT || (!number && !tids->count))
        number = ESRCH;
    return number ? error_errno(number, "cannot list the threads of process %u", pid) : NULL;
}

/* For kernels built without the `children` files. */
static void search_for_children(uint32_t pid, u32_vector *pids)
{
    AUTO(vector_deinit) u32_vector everyone = {0};
    struct thread_status status;
    procfs_list_numbers("/proc", &everyone);
    vector_for_each(other, &everyone)
        if (procfs_read_status(*other, &status) && status.parent == pid)
            vector_push(pids, *other);
}

void procfs_list_children(uint32_t pid, u32_vector *pids)
{
    AUTO(vector_deinit) u32_vector tids = {0};
    if (access("/proc/thread-self/children", F_OK)) {
        search_for_children(pid, pids);
        return;
    }
    error_discard(procfs_list_threads(pid, &tids));
    vector_for_each(tid, &tids) {
        AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/children", pid, *tid);
        if (text)
            procfs_parse_numbers(text, pids);
    }
}

bool procfs_is_in_foreground(uint32_t pid)
{
    AUTO_FREE char *text = file_read_text("/proc/%u/stat", pid);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    AUTO(vector_deinit) u32_vector fields = {0}; /* parent, group, session, terminal, its group */
    if (name_end)
        procfs_parse_numbers(name_end + strlen(") S"), &fields);
    return fields.count > 4 && fields.items[1] == fields.items[4];
}

bool procfs_in_pid_namespace(void)
{
    struct stat namespace;
    return !stat("/proc/self/ns/pid", &namespace) && namespace.st_ino != FIRST_PID_NAMESPACE;
}

uint64_t procfs_raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) ? limit.rlim_cur : raised.rlim_cur;
}
