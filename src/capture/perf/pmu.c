#include "capture/perf/pmu.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/vector.h"
#include <dirent.h>
#include <pthread.h>
#include <string.h>

#define DEVICES "/sys/bus/event_source/devices"

enum {
    GENERIC_TYPE_SHIFT = 32 /* of a PMU's type, in the config of a generic event */
};

struct pmu {
    char *name;
    uint32_t type;
    char *cpus; /* as in "0-7,16" */
};

/* Those that list CPUs. They are read once, since each thread has an event on each CPU. */
static VECTOR(struct pmu) pmus;

static void read_pmus(void)
{
    DIR *folder = opendir(DEVICES);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        AUTO_FREE char *cpus = file_read_text(DEVICES "/%s/cpus", entry->d_name);
        AUTO_FREE char *type = cpus ? file_read_text(DEVICES "/%s/type", entry->d_name) : NULL;
        if (type)
            vector_push(&pmus, (struct pmu){string_copy(entry->d_name),
                                            (uint32_t)strtoul(type, NULL, 10), TAKE(cpus)});
    }
    closedir(folder);
}

/* With one kind of core, there is nothing to choose. */
static bool is_hybrid(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_pmus);
    return pmus.count > 1;
}

static bool lists(const struct pmu *pmu, uint32_t cpu)
{
    for (char *next = pmu->cpus; *next; next++) {
        unsigned long first = strtoul(next, &next, 10);
        unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
        if (first <= cpu && cpu <= last)
            return true;
        if (*next != ',')
            break;
    }
    return false;
}

static const struct pmu *pmu_of(const struct perf_event_attr *attributes)
{
    if (is_hybrid())
        vector_for_each(pmu, &pmus)
            if (pmu->type == attributes->type)
                return pmu;
    return NULL;
}

bool pmu_counts_on(const struct perf_event_attr *attributes, uint32_t cpu)
{
    const struct pmu *pmu = pmu_of(attributes);
    return !pmu || lists(pmu, cpu);
}

char *pmu_describe_limit(const struct perf_event_attr *attributes, const char *event)
{
    const struct pmu *pmu = pmu_of(attributes);
    return pmu ? string_format("%s is an event of %s, so only CPUs %s were sampled for it", event,
                               pmu->name, pmu->cpus)
               : NULL;
}

/* Arm's kernels find the PMU by themselves, and before Linux 6.6 refuse an event that names it. */
void pmu_bind_generic(struct perf_event_attr *attributes, uint32_t cpu)
{
    bool is_generic =
        attributes->type == PERF_TYPE_HARDWARE || attributes->type == PERF_TYPE_HW_CACHE;
    if (is_generic && !(attributes->config >> GENERIC_TYPE_SHIFT) && is_hybrid())
        vector_for_each(pmu, &pmus)
            if (text_starts_with(pmu->name, "cpu_") && lists(pmu, cpu))
                attributes->config |= (uint64_t)pmu->type << GENERIC_TYPE_SHIFT;
}
