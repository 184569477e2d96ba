/* What `doctor` says about perf_event. Each event is opened, but none is ever enabled. */
#include "capture/checkup.h"

#include "base/memory.h"
#include "capture/perf/open.h"

#include <sys/resource.h>

static void check_privilege(finding_vector *findings, const char *topic, bool granted, int level,
                            const char *with, const char *without)
{
    AUTO_FREE char *remedy = granted ? NULL : perf_privilege_remedy(level);
    finding_add(findings, topic, granted ? VERDICT_WORKS : VERDICT_UNAVAILABLE, remedy, "%s",
                granted ? with : without);
}

static void check_locked_memory(finding_vector *findings)
{
    enum {
        ENOUGH_KB_A_CPU = 1024
    };
    struct rlimit limit;
    int64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
    if (!geteuid() || getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return;
    int64_t each = perf_setting("perf_event_mlock_kb", 0) + (int64_t)(limit.rlim_cur >> 10) / cpus;
    if (each <= ENOUGH_KB_A_CPU)
        finding_add(findings, "Sample buffers", VERDICT_LIMITED,
                    "raise `ulimit -l`, or run `sudo sysctl kernel.perf_event_mlock_kb=4100`",
                    "%d KB for each CPU, so samples may be lost at high rates", (int)each);
}

static void run(finding_vector *findings)
{
    struct error *denial = perf_check_allowed();
    if (denial) {
        finding_add(findings, "CPU sampling", VERDICT_LIMITED, denial->remedy,
                    "%s, so running threads are stopped briefly instead", denial->message);
        error_destroy(denial);
        return;
    }
    finding_add(findings, "CPU sampling", VERDICT_WORKS, NULL, "by %s, at up to %d Hz",
                perf_can_open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false, 0)
                    ? "the cycle counter"
                    : "cpu-clock (there are no hardware counters)",
                (int)perf_setting("perf_event_max_sample_rate", 0));
    check_privilege(findings, "Kernel frames",
                    perf_can_open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true, 0), 1,
                    "time in the kernel is sampled", "time in the kernel is only added up");
    check_privilege(findings, "Whole machine", perf_can_sample_machine(), 0,
                    "-a and --cgroup are permitted", "-a and --cgroup are not permitted");
    check_locked_memory(findings);
}

static const struct checkup cpu_checkup = {10, run};
REGISTRY_ADD(checkup, cpu_checkup);
