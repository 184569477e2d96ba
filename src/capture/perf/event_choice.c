#include "capture/perf/event_choice.h"

#include "base/memory.h"
#include "capture/perf/event_name.h"
#include "capture/perf/open.h"
#include "capture/perf/pmu.h"

#include <errno.h>

struct error *event_explain_open(const char *name, size_t cpu_count, int number)
{
    struct error *error = NULL;
    if (number == EMFILE || number == ENFILE)
        error = error_remedy(
            error_errno(number, "cannot open an event for each thread on each of %zu CPUs",
                        cpu_count),
            "raise the hard limit on open files (`ulimit -Hn`), or use --cgroup or -a");
    else if (number == ENOENT || number == EOPNOTSUPP || number == ENODEV || number == EINVAL)
        error = error_remedy(error_create("this machine cannot sample the event %s", name),
                             "most virtual machines have no hardware counters; try -e cpu-clock");
    else
        error = error_errno(number, "cannot open the event %s", name);
    error->number = number;
    return error;
}

struct error *event_explain_privilege(const char *what, int level)
{
    AUTO_FREE char *remedy = perf_privilege_remedy(level);
    return error_remedy(error_create("no permission to sample %s: kernel.perf_event_paranoid is %d",
                                     what, (int)perf_setting("perf_event_paranoid", 2)),
                        "%s", remedy);
}

/* Opens the event on footfall itself, on every CPU since they may differ. Gives 0 or an errno. */
static int try_attributes(const u32_vector *cpus, const struct chosen_event *event)
{
    vector_for_each(cpu, cpus) {
        if (!pmu_counts_on(&event->attributes, *cpu))
            continue;
        AUTO_CLOSE int descriptor = perf_open(&event->attributes, 0, (int)*cpu, 0);
        if (descriptor < 0 || event->attributes.type != PERF_TYPE_HARDWARE)
            return descriptor < 0 ? errno : 0;
    }
    return 0;
}

static bool happens_only_in_kernel(const struct perf_event_attr *attributes)
{
    return attributes->exclude_user || attributes->type == PERF_TYPE_TRACEPOINT ||
           (attributes->type == PERF_TYPE_SOFTWARE &&
            (attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
             attributes->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

/* Gives up, one by one, what this user may not have or this kernel does not know. */
static struct error *negotiate(const u32_vector *cpus, struct chosen_event *event)
{
    struct perf_event_attr *attributes = &event->attributes;
    for (int number = 0; (number = try_attributes(cpus, event));) {
        bool refused = number == EACCES || number == EPERM;
        if (refused && (attributes->exclude_kernel || happens_only_in_kernel(attributes)))
            return event_explain_privilege(event->name, 1);
        if (refused)
            attributes->exclude_kernel = attributes->exclude_hv = event->kernel_denied = true;
        else if (number == EINVAL && attributes->read_format & PERF_FORMAT_LOST)
            attributes->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
        else if (number == EINVAL && attributes->build_id)
            attributes->build_id = 0;
        else
            return event_explain_open(event->name, cpus->count, number);
    }
    return NULL;
}

static struct error *choose_event(const u32_vector *cpus, const char *name,
                                  const struct event_options *asked, struct chosen_event *event)
{
    struct perf_event_attr *attributes = &event->attributes;
    perf_attributes_init(attributes, 0, 0);
    event->name = name;
    event->kernel_denied = false;
    TRY(perf_event_from_name(name, attributes));
    uint64_t period =
        !asked->period && attributes->type == PERF_TYPE_TRACEPOINT ? 1 : asked->period;
    uint64_t most = (uint64_t)perf_setting("perf_event_max_sample_rate", INT64_MAX);
    event->frequency = period ? 0 : MIN(asked->frequency, most);
    perf_attributes_set_rate(attributes, event->frequency, period);
    if (asked->branch_store) {
        attributes->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                  PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_CPU;
        attributes->sample_regs_user = attributes->sample_stack_user = 0;
    }
    attributes->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
    attributes->mmap = attributes->mmap2 = attributes->build_id = 1;
    attributes->comm = attributes->comm_exec = attributes->task = 1;
    attributes->context_switch = asked->switches;
    return negotiate(cpus, event);
}

static struct error *choose_other(const u32_vector *cpus, const char *name,
                                  const struct event_options *asked, chosen_event_vector *others)
{
    struct chosen_event event;
    TRY(choose_event(cpus, name, asked, &event));
    struct perf_event_attr *attributes = &event.attributes;
    attributes->mmap = attributes->mmap2 = attributes->build_id = 0;
    attributes->comm = attributes->comm_exec = attributes->task = attributes->context_switch = 0;
    vector_push(others, event);
    return NULL;
}

/* Samples in one ring must have one layout. Only a tracepoint has a period beside a frequency, and
 * it samples every hit whether or not it reports that period. */
static void share_layout(struct chosen_event *first, chosen_event_vector *others)
{
    vector_for_each(other, others)
        first->attributes.sample_type |= other->attributes.sample_type;
    vector_for_each(other, others)
        other->attributes.sample_type = first->attributes.sample_type;
}

struct error *event_choose(const u32_vector *cpus, const struct event_options *asked,
                           struct chosen_event *first, chosen_event_vector *others)
{
    if (!asked->name && !error_discard(choose_event(cpus, "cycles", asked, first)))
        return NULL;
    TRY(choose_event(cpus, asked->name ? asked->name : "cpu-clock", asked, first));
    for (size_t i = 0; asked->others && i < asked->others->count; i++)
        TRY(choose_other(cpus, asked->others->items[i], asked, others));
    share_layout(first, others);
    return NULL;
}
