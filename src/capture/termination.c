#include "capture/termination.h"

#include "base/clock.h"
#include "base/map.h"
#include "capture/process/procfs.h"
#include <signal.h>

#define GRACE_PERIOD (2 * NS_PER_SECOND)

enum {
    POLL_MICROSECONDS = 10000
};

static bool is_alive(uint32_t pid)
{
    struct thread_status status;
    AUTO(vector_deinit) u32_vector tids = {0};
    return procfs_read_status(pid, &status) &&
           (status.state != 'Z' ||
            (!error_discard(procfs_list_threads(pid, &tids)) && tids.count > 1));
}

/* Drops those that have ended, before their ids can be used again, and adds new descendants. */
static void refresh(u32_vector *pids)
{
    AUTO(map_deinit) struct map seen = {0};
    size_t kept = 0;
    for (size_t i = 0; i < pids->count; i++) {
        uint32_t pid = pids->items[i];
        if (map_at(&seen, pid)->value++ || !is_alive(pid))
            continue;
        pids->items[kept++] = pid;
        procfs_list_children(pid, pids);
    }
    pids->count = kept;
}

static void send_to_all(const u32_vector *pids, int number)
{
    vector_for_each(pid, pids)
        kill((pid_t)*pid, number);
}

void termination_end_command(struct launch *command)
{
    if (!command->released || launch_poll(command))
        return;
    AUTO(vector_deinit) u32_vector pids = {0};
    vector_push(&pids, (uint32_t)command->pid);
    refresh(&pids);
    send_to_all(&pids, SIGTERM);
    send_to_all(&pids, SIGCONT);
    for (uint64_t deadline = clock_now() + GRACE_PERIOD; pids.count && clock_now() < deadline;) {
        usleep(POLL_MICROSECONDS);
        refresh(&pids);
    }
    send_to_all(&pids, SIGKILL);
}
