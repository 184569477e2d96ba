/* What `doctor` says about --wall. */
#include "capture/checkup.h"

#include "base/file.h"
#include "base/memory.h"
#include "capture/perf/open.h"
#include "capture/process/procfs.h"
#include "capture/process/refusal.h"
#include "capture/process/tracee.h"
#include "capture/wall/bpf.h"
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define TOPIC "Wall-clock sampling"

/* Tries on a child of our own whether its memory can be read, and whether it can be stopped. */
static void try_child(struct error **reading, struct error **stopping)
{
    pid_t child = fork();
    if (child < 0) {
        *reading = error_errno(errno, "cannot start a process to try it on");
        return;
    }
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sleep(10);
        _exit(0);
    }
    *reading = refusal_check((uint32_t)child);
    *stopping = tracee_seize((uint32_t)child, 0);
    kill(child, SIGKILL);
    tracee_wait((uint32_t)child);
}

static void check_sampling(finding_vector *findings, const struct error *stopping)
{
    struct bpf_programs *bpf = NULL;
    struct error *denial = perf_check_allowed();
    struct error *no_bpf =
        geteuid() ? error_remedy(error_create("BPF needs root"), "run footfall as root")
                  : bpf_programs_load(NULL, NULL, &bpf);
    if (denial && stopping)
        finding_add(findings, TOPIC, VERDICT_LIMITED, denial->remedy,
                    "only blocked threads show stacks: %s; %s", denial->message, stopping->message);
    else if (denial)
        finding_add(findings, TOPIC, VERDICT_LIMITED, denial->remedy,
                    "running threads are stopped briefly, for --cpu too: %s", denial->message);
    else if (no_bpf)
        finding_add(findings, TOPIC, VERDICT_LIMITED, no_bpf->remedy,
                    "no thread is stopped, but a preempted one shows no stack, and --wakers does "
                    "not work: %s",
                    no_bpf->message);
    else
        finding_add(findings, TOPIC, VERDICT_WORKS, NULL,
                    "stacks in every state, and no thread is stopped");
    bpf_programs_destroy(bpf);
    error_destroy(no_bpf);
    error_destroy(denial);
}

/* Our own processes that have closed themselves to us. */
static void check_dumpable(finding_vector *findings)
{
    AUTO(vector_deinit) u32_vector pids = {0};
    AUTO(buffer_deinit) struct buffer names = {0};
    enum {
        MOST_NAMED = 5
    };
    size_t count = 0;
    procfs_list_numbers("/proc", &pids);
    vector_for_each(pid, &pids) {
        struct thread_status status;
        if (procfs_read_status(*pid, &status) && status.has_memory && status.uids[1] == geteuid() &&
            !refusal_is_dumpable(*pid, &status) && count++ < MOST_NAMED)
            buffer_printf(&names, "%s%s (%u)", count > 1 ? ", " : "", status.name, *pid);
    }
    if (count)
        finding_add(findings, "Non-dumpable processes", VERDICT_LIMITED,
                    "run footfall as root for these",
                    "not dumpable, and so closed to their owner: %s%s", buffer_string(&names),
                    count > MOST_NAMED ? " and more" : "");
}

static void check_attaching(finding_vector *findings)
{
    static const char topic[] = "Attaching with -p";
    const char *remedy = refusal_yama_remedy();
    if (remedy)
        finding_add(findings, topic, VERDICT_UNAVAILABLE, remedy,
                    "Yama forbids it for --wall and --trace (kernel.yama.ptrace_scope is %d)",
                    refusal_yama_scope());
    else
        finding_add(findings, topic, VERDICT_WORKS, NULL, "%s",
                    refusal_is_privileged() ? "to any process"
                                            : "to your own processes, if they are dumpable");
    if (!refusal_is_privileged())
        check_dumpable(findings);
}

static void check_wall(finding_vector *findings)
{
    struct error *reading = NULL, *stopping = NULL;
    try_child(&reading, &stopping);
    reading = error_first(thread_files_check(), reading);
    if (reading)
        finding_add(findings, TOPIC, VERDICT_UNAVAILABLE, reading->remedy, "%s", reading->message);
    else
        check_sampling(findings, stopping);
    check_attaching(findings);
    error_destroy(reading);
    error_destroy(stopping);
}

static const struct checkup wall_checkup = {20, check_wall};
REGISTRY_ADD(checkup, wall_checkup);
