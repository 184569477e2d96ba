#include "recording/tracker/exit_watch.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
struct pidfd_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t wait_status;
};

#define GET_FACTS _IOWR(0xFF, 11, struct pidfd_facts)

enum {
    FACT_EXIT = 1 << 3,
    DESCRIPTOR_SHARE = 16, /* one in this many; the captures need the rest */
};

void exit_watch_deinit(struct exit_watch *watch)
{
    exit_watch_forget_ended(watch);
    vector_deinit(&watch->ended);
    map_for_each(entry, &watch->living)
        close((int)entry->value);
    map_deinit(&watch->living);
}

void exit_watch_add(struct exit_watch *watch, uint32_t pid)
{
    struct rlimit limit;
    if (map_find(&watch->living, pid) || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        watch->living.count + watch->ended.count >= limit.rlim_cur / DESCRIPTOR_SHARE)
        return;
    long descriptor = syscall(SYS_pidfd_open, pid, 0);
    if (descriptor >= 0)
        map_add(&watch->living, pid)->value = (uint64_t)descriptor;
}

void exit_watch_note_end(struct exit_watch *watch, uint32_t pid, process_id process)
{
    const struct map_entry *entry = map_find(&watch->living, pid);
    if (entry)
        vector_push(&watch->ended, (struct watched_exit){(int)entry->value, process});
    map_remove(&watch->living, pid);
}

void exit_watch_collect(struct exit_watch *watch, struct recording *recording)
{
    size_t kept = 0;
    vector_for_each(ended, &watch->ended) {
        struct process *row = &recording->processes.items[ended->process];
        struct pidfd_facts facts = {.mask = FACT_EXIT};
        if (!(row->flags & PROCESS_EXITED) && ioctl(ended->descriptor, GET_FACTS, &facts) == 0) {
            if (!(facts.mask & FACT_EXIT)) {
                watch->ended.items[kept++] = *ended;
                continue;
            }
            row->flags |= PROCESS_EXITED;
            row->wait_status = (uint32_t)facts.wait_status;
            recording_touch(recording, TABLE_PROCESSES, ended->process);
        }
        close(ended->descriptor);
    }
    watch->ended.count = kept;
}

void exit_watch_forget_ended(struct exit_watch *watch)
{
    vector_for_each(ended, &watch->ended)
        close(ended->descriptor);
    watch->ended.count = 0;
}
