#include "capture/wall/wakers.h"

#include "base/text.h"
#include "binary/kernel/kernel.h"
#include <string.h>

/* What a kernel function on the waker's stack says about the wake-up. */
enum origin {
    ORIGIN_THREAD = 1,
    ORIGIN_TRACING, /* it is the tracepoint's own */
    ORIGIN_DEVICE,
    ORIGIN_TIMER,
    ORIGIN_EXIT, /* the process is ending, so the wait is given up */
};

/* A software interrupt counts only where a hardware interrupt led to it. One that a thread runs
 * itself, as when it sends to a local socket, is that thread's doing. */
static enum origin origin_of_function(const char *name)
{
    static const struct {
        const char *prefix;
        enum origin origin;
    } functions[] = {
        {"hrtimer_interrupt", ORIGIN_TIMER},
        {"__hrtimer_run_queues", ORIGIN_TIMER},
        {"call_timer_fn", ORIGIN_TIMER},
        {"run_timer_softirq", ORIGIN_TIMER},
        {"asm_common_interrupt", ORIGIN_DEVICE},
        {"asm_sysvec_", ORIGIN_DEVICE},
        {"fred_extint", ORIGIN_DEVICE},
        {"el1h_64_irq", ORIGIN_DEVICE},
        {"el0t_64_irq", ORIGIN_DEVICE},
        {"call_on_irq_stack", ORIGIN_DEVICE},
        {"irq_thread", ORIGIN_DEVICE},
        {"run_ksoftirqd", ORIGIN_DEVICE},
        {"do_idle", ORIGIN_DEVICE},
        {"bpf_", ORIGIN_TRACING},
        {"__bpf_trace_", ORIGIN_TRACING},
        {"__traceiter_", ORIGIN_TRACING},
        {"zap_other_threads", ORIGIN_EXIT},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (text_starts_with(name, functions[i].prefix))
            return functions[i].origin;
    return ORIGIN_THREAD;
}

static enum origin origin_of_address(struct wall *wall, uint64_t address)
{
    struct map_entry *known = map_at(&wall->wakeup_origins, address);
    struct symbol symbol;
    if (!known->value)
        known->value = kernel_symbols_find(wall->kernel_symbols, address - 1, &symbol)
                           ? origin_of_function(symbol.name)
                           : ORIGIN_THREAD;
    return (enum origin)known->value;
}

int wakers_take(void *context, void *bytes, size_t size)
{
    struct wall *wall = context;
    const struct bpf_wakeup_record *record = bytes;
    const struct bpf_snapshot *snapshot = &record->waker;
    const struct wall_thread *thread = map_pointer(&wall->threads, record->tid);
    if (!thread || !thread->wanted)
        return 0;

    const uint64_t *kernel = (const uint64_t *)snapshot->kernel;
    size_t first = 0, count = snapshot->kernel_count;
    enum origin origin = ORIGIN_THREAD;
    for (size_t i = 0; i < count && origin <= ORIGIN_DEVICE; i++) {
        enum origin found = origin_of_address(wall, kernel[i]);
        if (found == ORIGIN_TRACING) {
            first = i + 1;
        } else if (found != ORIGIN_THREAD) { /* what lies below was only interrupted */
            origin = found;
            count = i + 1;
        }
    }

    if (origin == ORIGIN_EXIT)
        return 0;

    struct wakeup wakeup = {record->since, record->time, thread->id};
    const struct wall_thread *waker =
        origin == ORIGIN_THREAD ? map_pointer(&wall->threads, record->waker_tid) : NULL;
    if (origin == ORIGIN_THREAD &&
        !waker) /* of a thread that is not recorded, only the name is kept */
        count = first;
    struct kernel_entry entry = {0};
    struct unwind_input input = {.stack = snapshot->stack,
                                 .stack_address = snapshot->stack_address,
                                 .stack_size = snapshot->stack_size};
    if (waker && snapshot->stack_size)
        input.arch = bpf_snapshot_registers(snapshot, &input.registers, &entry);
    input.pc_is_return = entry.number >= 0;
    /* The waker has moved on too far for an interpreter's frames to be read. */
    struct sample walked =
        threads_walk(wall, waker ?: thread, input.arch ? &input : NULL, kernel + first,
                     count - first, &(struct runtime_snapshot){0});
    wakeup.waker = waker ? waker->id : 0;
    wakeup.stack = walked.stack;
    wakeup.end = origin == ORIGIN_THREAD ? walked.end : STACK_COMPLETE;
    wakeup.name =
        origin == ORIGIN_THREAD
            ? threads_label(wall, record->waker_name, record->waker_tid)
            : recording_intern_string(wall->recording, origin == ORIGIN_TIMER ? "timer" : "device");
    vector_push(&wall->recording->wakeups, wakeup);
    return 0;
}
