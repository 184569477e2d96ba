#include "capture/process/last_run.h"

#include "base/clock.h"
#include "base/file.h"
#include <sched.h>
#include <string.h>

enum {
    STAT_NAME_FIELD = 2,
    STAT_CPU_FIELD = 39
};

/* On the scheduler's clock, which differs from CPU to CPU. 0 if it is not known. */
static uint64_t read_scheduler_time(uint32_t tid)
{
    AUTO_FREE char *text = file_read_text("/proc/%u/sched", tid);
    const char *line = text ? strstr(text, "\nse.exec_start ") : NULL;
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? (uint64_t)(strtod(colon + 1, NULL) * NS_PER_MS) : 0;
}

static int read_last_cpu(uint32_t tid)
{
    AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/stat", tid, tid);
    const char *field = text ? strrchr(text, ')') : NULL;
    for (int number = STAT_NAME_FIELD; field && number < STAT_CPU_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? (int)strtol(field, NULL, 10) : -1;
}

/* What to add to a CPU's scheduler clock to get clock_now(). Only a thread there can read it. */
static bool find_clock_offset(int cpu, uint64_t *offset)
{
    cpu_set_t own, theirs;
    CPU_ZERO(&theirs);
    CPU_SET(cpu, &theirs);
    if (sched_getaffinity(0, sizeof(own), &own) || sched_setaffinity(0, sizeof(theirs), &theirs))
        return false;
    clock_read(CLOCK_THREAD_CPUTIME_ID); /* brings this thread's own record up to date */
    uint64_t scheduler_time = read_scheduler_time((uint32_t)gettid());
    *offset = clock_now() - scheduler_time;
    sched_setaffinity(0, sizeof(own), &own);
    return scheduler_time;
}

uint64_t last_run_time(uint32_t tid)
{
    uint64_t time = read_scheduler_time(tid), offset;
    int cpu = time ? read_last_cpu(tid) : -1;
    return cpu >= 0 && find_clock_offset(cpu, &offset) ? MIN(time + offset, clock_now()) : 0;
}
