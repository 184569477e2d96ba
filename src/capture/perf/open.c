#include "capture/perf/open.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/perf/pmu.h"
#include "capture/perf/record.h"
#include "capture/process/procfs.h"
#include "unwind/perf_registers.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

#define DENIED "perf_event is not available"

void perf_attributes_init(struct perf_event_attr *attributes, uint32_t type, uint64_t config)
{
    *attributes = (struct perf_event_attr){
        .size = sizeof(*attributes),
        .type = type,
        .config = config,
        .disabled = 1,
        .sample_type = PERF_RECORD_SAMPLE_TYPE,
        .sample_regs_user = perf_registers_mask(arch_of_host()->isa),
        .sample_stack_user = PERF_LARGEST_STACK_COPY,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

void perf_attributes_set_rate(struct perf_event_attr *attributes, uint64_t frequency,
                              uint64_t period)
{
    attributes->freq = !period;
    attributes->sample_period = period ? period : frequency; /* the two share a field */
    attributes->sample_type = PERF_RECORD_SAMPLE_TYPE | (period ? 0 : PERF_SAMPLE_PERIOD);
}

int perf_open(const struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags)
{
    struct perf_event_attr copy = *attributes; /* the kernel may write its own size into it */
    /* Newer kernels ask for privilege for the kernel's chain, even if it would be empty. */
    copy.exclude_callchain_kernel |= copy.exclude_kernel;
    if (cpu >= 0)
        pmu_bind_generic(&copy, (uint32_t)cpu);
    return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

bool perf_can_open(uint32_t type, uint64_t config, bool with_kernel, int pid)
{
    struct perf_event_attr attributes;
    perf_attributes_init(&attributes, type, config);
    perf_attributes_set_rate(&attributes, 1, 0);
    attributes.exclude_kernel = attributes.exclude_hv = !with_kernel;
    AUTO_CLOSE int descriptor = perf_open(&attributes, pid, pid < 0 ? sched_getcpu() : -1, 0);
    return descriptor >= 0;
}

int64_t perf_setting(const char *name, int64_t fallback)
{
    AUTO_FREE char *text = file_read_text("/proc/sys/kernel/%s", name);
    return text ? strtoll(text, NULL, 10) : fallback;
}

/* Debian and Ubuntu add levels above 2, at which their kernels heed only CAP_SYS_ADMIN. */
static const char *needed_capability(void)
{
    return perf_setting("perf_event_paranoid", 2) > 2 ? "SYS_ADMIN" : "PERFMON";
}

char *perf_privilege_remedy(int level)
{
    return string_format("run footfall as root or with CAP_%s, or run "
                         "`sudo sysctl kernel.perf_event_paranoid=%d`",
                         needed_capability(), level);
}

static struct error *explain_denial(int number)
{
    struct thread_status self = {0};
    int64_t paranoid = perf_setting("perf_event_paranoid", INT64_MIN);
    procfs_read_status((uint32_t)getpid(), &self);
    if (paranoid == INT64_MIN && number == ENOSYS)
        return error_remedy(error_create(DENIED ": this kernel does not have it"),
                            "use a kernel built with CONFIG_PERF_EVENTS");
    if (paranoid > 2 && number == EACCES) {
        AUTO_FREE char *remedy = perf_privilege_remedy(2);
        return error_remedy(
            error_create(DENIED ": kernel.perf_event_paranoid is %d", (int)paranoid), "%s", remedy);
    }
    if (self.seccomp)
        return error_remedy(error_create(DENIED ": a seccomp filter forbids it"),
                            "in a container, add the capability %s", needed_capability());
    return error_remedy(error_errno(number, DENIED),
                        "see whether a security module such as SELinux forbids perf_event_open");
}

struct error *perf_check_allowed(void)
{
    struct perf_event_attr attributes;
    perf_attributes_init(&attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    AUTO_CLOSE int descriptor = perf_open(&attributes, 0, -1, 0);
    if (descriptor >= 0)
        return NULL;
    int number = errno;
    if (number == EMFILE || number == ENFILE || number == ENOMEM)
        return error_errno(number, "cannot open a perf event");
    struct error *error = explain_denial(number);
    error->number = number;
    return error;
}

bool perf_is_denied(const struct error *error)
{
    return error && text_starts_with(error->message, DENIED);
}
