#include "capture/perf/event_set.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "capture/perf/event_choice.h"
#include "capture/perf/event_name.h"
#include "capture/perf/open.h"
#include "capture/perf/pmu.h"
#include "capture/process/cgroup.h"
#include "capture/process/procfs.h"
#include "capture/process/refusal.h"
#include "capture/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

enum {
    SMALLEST_RING = 128 << 10,
    USUAL_RING = 4 << 20,
    LARGEST_RING = 16 << 20,
    ALL_RINGS_LIMIT = 64 << 20,
    RING_MILLISECONDS = 25, /* of samples, that a ring should hold */
    RESCAN_LIMIT = 8,
};

static struct error *list_cpus(u32_vector *cpus)
{
    AUTO_FREE char *text = file_read_text("/sys/devices/system/cpu/online");
    if (!text)
        text = string_format("0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    for (char *rest = text, *range = NULL; (range = strsep(&rest, ","));) {
        unsigned long first = strtoul(range, &range, 10);
        unsigned long last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu <= UINT16_MAX; cpu++)
            vector_push(cpus, (uint32_t)cpu);
    }
    return cpus->count ? NULL : error_create("cannot tell which CPUs this machine has");
}

static void close_rings(struct event_set *set)
{
    vector_for_each(source, &set->sources) {
        perf_ring_unmap(&source->ring);
        close(source->descriptor);
    }
    set->sources.count = 0;
}

/* A ring belongs to an event of footfall's own that counts nothing, because a target's event hangs
 * up when its thread ends. Gives 0 or an errno value. */
static int map_rings(struct event_set *set, size_t size, size_t mark)
{
    struct perf_event_attr attributes;
    perf_attributes_init(&attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.exclude_kernel = attributes.exclude_hv = attributes.watermark = 1;
    attributes.wakeup_watermark = (uint32_t)mark;
    vector_for_each(cpu, &set->cpus) {
        int descriptor = perf_open(&attributes, 0, (int)*cpu, 0);
        if (descriptor < 0 ||
            !perf_ring_map(&vector_push(&set->sources, (struct drain_source){descriptor})->ring,
                           descriptor, size)) {
            int number = errno;
            close_rings(set);
            return number;
        }
    }
    return 0;
}

uint64_t event_set_period_ns(const struct event_set *set)
{
    const struct perf_event_attr *attributes = &set->attributes;
    if (!set->frequency)
        return perf_event_is_clock(attributes) ? perf_fixed_period(attributes) : 0;
    return perf_event_is_clock(attributes) || perf_event_is_cycles(attributes)
               ? NS_PER_SECOND / set->frequency
               : 0;
}

static struct error *open_rings(struct event_set *set, bool prompt)
{
    uint64_t period = event_set_period_ns(set);
    uint64_t rate = period ? MAX(NS_PER_SECOND / period, 1) : set->frequency;
    vector_for_each(other, &set->others) /* 0, for a rate that is not known, stays */
        rate = rate && other->frequency ? rate + other->frequency : 0;
    uint64_t wanted = rate ? rate * PERF_LARGEST_RECORD * RING_MILLISECONDS / 1000 : LARGEST_RING;
    /* At a low rate, locked memory is better left for other uses. */
    size_t size = wanted < USUAL_RING / 8 ? USUAL_RING / 2 : USUAL_RING;
    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    while (size > USUAL_RING / 4 && size * set->cpus.count > ALL_RINGS_LIMIT)
        size /= 2;
    int number = 0;
    for (size_t first = size; size >= SMALLEST_RING; size /= 2) {
        /* The less time a ring holds, the earlier it must ask to be emptied. */
        size_t mark = prompt ? PERF_LARGEST_RECORD / 2 : size / (size < wanted ? 8 : 4);
        if (!(number = map_rings(set, size, mark))) {
            set->rings_limited = size < first;
            return NULL;
        }
        if (number != EPERM && number != ENOMEM)
            return event_explain_open(set->name, set->cpus.count, number);
    }
    if (number == ENOMEM)
        return error_errno(number, "cannot make room for samples");
    return error_remedy(
        error_create("the limit on locked memory leaves no room for samples, not even %d KB for "
                     "each of %zu CPUs",
                     SMALLEST_RING >> 10, set->cpus.count),
        "end this user's other profilers, or raise `ulimit -l` or kernel.perf_event_mlock_kb");
}

int event_set_open_beside(const struct event_set *set, const struct perf_event_attr *attributes,
                          int pid, size_t index, unsigned long flags)
{
    int descriptor = perf_open(attributes, pid, (int)set->cpus.items[index], flags);
    if (descriptor < 0 ||
        !ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, set->sources.items[index].descriptor))
        return descriptor;
    int number = errno;
    close(descriptor);
    errno = number;
    return -1;
}

/* The others begin and are inherited as the first is. */
static struct perf_event_attr attributes_of(const struct event_set *set, uint16_t event)
{
    struct perf_event_attr attributes =
        event ? set->others.items[event - 1].attributes : set->attributes;
    attributes.disabled = set->attributes.disabled;
    attributes.inherit = set->attributes.inherit;
    attributes.inherit_thread = set->attributes.inherit_thread;
    attributes.enable_on_exec = set->attributes.enable_on_exec;
    return attributes;
}

static void ask_for_signals(const struct event_set *set, const struct opened_event *opened)
{
    pid_t tid = set->signalled.count ? (pid_t)set->signalled.items[opened->ring] : 0;
    if (tid && !fcntl(opened->descriptor, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}))
        fcntl(opened->descriptor, F_SETFL, O_ASYNC);
}

void event_set_signal_samples(struct event_set *set, size_t index, pid_t tid)
{
    vector_resize(&set->signalled, set->cpus.count);
    set->signalled.items[index] = (uint32_t)tid;
    vector_for_each(opened, &set->descriptors)
        if (opened->ring == index)
            ask_for_signals(set, opened);
}

/* Gives 0 or an errno value. */
static int open_on_every_cpu(struct event_set *set, int pid, unsigned long flags)
{
    for (size_t event = 0; event <= set->others.count; event++) {
        struct perf_event_attr attributes = attributes_of(set, (uint16_t)event);
        for (size_t i = 0; i < set->cpus.count; i++) {
            if (!pmu_counts_on(&attributes, set->cpus.items[i]))
                continue;
            int descriptor = event_set_open_beside(set, &attributes, pid, i, flags);
            if (descriptor < 0)
                return errno;
            vector_push(&set->descriptors, (struct opened_event){descriptor, (uint16_t)event, i});
            ask_for_signals(set, vector_last(&set->descriptors));
            uint64_t id = 0;
            if (event && ioctl(descriptor, PERF_EVENT_IOC_ID, &id) < 0)
                return errno;
            if (event)
                map_at(&set->event_of_id, id)->value = event;
        }
    }
    return 0;
}

/* Opens the threads that are not yet in `opened`. */
static struct error *open_threads(struct event_set *set, uint32_t pid, struct map *opened)
{
    AUTO(vector_deinit) u32_vector tids = {0};
    TRY(procfs_list_threads(pid, &tids));
    vector_for_each(tid, &tids) {
        int number = map_at(opened, *tid)->value++ ? 0 : open_on_every_cpu(set, (int)*tid, 0);
        if (number == EACCES || number == EPERM)
            return refusal_explain(*tid, number);
        if (number && number != ESRCH)
            return event_explain_open(set->name, set->cpus.count, number);
    }
    return NULL;
}

/* A thread that is not yet covered can start another, so this looks again until it finds none. */
static struct error *open_process(struct event_set *set, uint32_t pid)
{
    AUTO(map_deinit) struct map opened = {0};
    for (unsigned scan = 0; scan < RESCAN_LIMIT; scan++) {
        size_t before = opened.count;
        struct error *error = open_threads(set, pid, &opened);
        if (error && (!scan || error->number != ESRCH))
            return error;
        error_discard(error);
        if (opened.count == before)
            break;
        set->may_overlap |= scan > 0;
    }
    return set->descriptors.count ? NULL : refusal_explain(pid, ESRCH);
}

struct opening {
    struct event_set *set;
    struct map existing; /* the processes that there were before any event was open */
};

static struct error *note_existing(void *context, uint32_t pid)
{
    map_at(&((struct opening *)context)->existing, pid);
    return NULL;
}

static struct error *open_target_process(void *context, uint32_t pid)
{
    struct opening *opening = context;
    opening->set->may_overlap |= !map_find(&opening->existing, pid); /* it may have inherited one */
    TRY(open_process(opening->set, pid));
    vector_push(&opening->set->processes, pid);
    return NULL;
}

static struct error *open_processes(struct event_set *set, const struct session *session)
{
    struct opening opening = {set};
    struct error *error = targets_attach(session, note_existing, &opening)
                              ?: targets_attach(session, open_target_process, &opening);
    map_deinit(&opening.existing);
    return error;
}

static struct error *open_cgroup(struct event_set *set, const char *name)
{
    TRY(cgroup_find(name, &set->cgroup_folder));
    AUTO_CLOSE int folder = open(set->cgroup_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int number = folder < 0 ? errno : open_on_every_cpu(set, folder, PERF_FLAG_PID_CGROUP);
    /* That takes privilege, and a group that the perf_event controller has reached. */
    set->attributes.inherit = set->by_process =
        folder >= 0 && !set->descriptors.count &&
        (number == EACCES || number == EPERM || number == ENOENT || number == EBADF ||
         number == EINVAL);
    return number && !set->by_process ? error_errno(number, "cannot sample the cgroup %s", name)
                                      : NULL;
}

static struct error *open_target(struct event_set *set, const struct session *session)
{
    const struct capture_request *request = session->request;
    set->attributes.inherit =
        request->target == TARGET_COMMAND || request->target == TARGET_PROCESSES;
    set->attributes.enable_on_exec = request->target == TARGET_COMMAND;
    set->attributes.inherit_thread = request->no_children;
    if (request->target == TARGET_PROCESSES)
        return open_processes(set, session);
    if (request->target == TARGET_CGROUP)
        return open_cgroup(set, request->cgroup);
    bool machine = request->target == TARGET_MACHINE;
    int number = open_on_every_cpu(set, machine ? -1 : session->command.pid, 0);
    if (machine && (number == EACCES || number == EPERM))
        return event_explain_privilege("the whole machine", 0);
    return number ? event_explain_open(set->name, set->cpus.count, number) : NULL;
}

static void note_limit(struct recording *recording, const struct perf_event_attr *attributes,
                       const char *name)
{
    AUTO_FREE char *limit = pmu_describe_limit(attributes, name);
    if (limit)
        recording_add_note(recording, "%s", limit);
}

struct error *event_set_open(struct event_set *set, const struct session *session,
                             const struct event_options *asked)
{
    procfs_raise_descriptor_limit();
    TRY(list_cpus(&set->cpus));
    TRY(perf_check_allowed());
    struct chosen_event first;
    TRY(event_choose(&set->cpus, asked, &first, &set->others));
    set->attributes = first.attributes;
    set->name = first.name;
    set->frequency = first.frequency;
    set->kernel_denied = first.kernel_denied;
    note_limit(session->recording, &set->attributes, set->name);
    vector_for_each(other, &set->others)
        note_limit(session->recording, &other->attributes, other->name);
    TRY(open_rings(set, asked->prompt));
    struct error *error = open_target(set, session);
    if (error && error->number == EINVAL && session->request->no_children)
        return error_remedy(error, "--no-children needs Linux 5.13");
    return error;
}

void event_set_close(struct event_set *set)
{
    vector_for_each(opened, &set->descriptors)
        close(opened->descriptor);
    vector_deinit(&set->others);
    map_deinit(&set->event_of_id);
    close_rings(set);
    vector_deinit(&set->descriptors);
    vector_deinit(&set->sources);
    vector_deinit(&set->cpus);
    vector_deinit(&set->signalled);
    vector_deinit(&set->processes);
    free(set->cgroup_folder);
    *set = (struct event_set){0};
}

void event_set_enable(struct event_set *set, bool enabled)
{
    set->attributes.disabled = !enabled; /* for processes that are added later */
    vector_for_each(opened, &set->descriptors)
        ioctl(opened->descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void add_totals(struct event_totals *totals, const struct opened_event *opened)
{
    uint64_t values[3] = {0}; /* the count, and then as read_format says */
    if (read(opened->descriptor, values, sizeof(values)) > 0) {
        totals->running_ns += opened->event ? 0 : values[1];
        totals->lost += values[2];
    }
}

struct event_totals event_set_totals(const struct event_set *set)
{
    struct event_totals totals = set->closed;
    vector_for_each(opened, &set->descriptors)
        add_totals(&totals, opened);
    return totals;
}

/* An event hangs up once its thread and all that inherited from it have ended. */
static void close_ended_events(struct event_set *set)
{
    size_t kept = 0;
    vector_for_each(opened, &set->descriptors) {
        if (poll(&(struct pollfd){opened->descriptor}, 1, 0) <= 0) {
            set->descriptors.items[kept++] = *opened;
            continue;
        }
        add_totals(&set->closed, opened);
        close(opened->descriptor);
    }
    set->descriptors.count = kept;
}

struct error *event_set_add_process(struct event_set *set, uint32_t pid)
{
    if (set->descriptors.count >= 2 * set->count_after_closing) {
        close_ended_events(set);
        set->count_after_closing = set->descriptors.count;
    }

    return open_process(set, pid);
}
