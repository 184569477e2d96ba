#include "capture/trace/bts/bts_order.h"

#include "base/memory.h"
#include "binary/binary.h"
#include "recording/naming/module_binary.h"
#include <string.h>

struct held_exec {
    uint32_t pid;
    u32_vector processes;  /* it, and those that it has started since */
    struct buffer records; /* the exec's own comes first */
    /* The code that the kernel mapped for it, of which the vDSO is the last. It begins there. */
    VECTOR(struct address_range) loaded;
    bool is_loaded;
};

static void hold_process(struct bts_order *order, struct held_exec *exec, uint32_t pid)
{
    map_at(&order->held, pid)->pointer = exec;
    vector_push(&exec->processes, pid);
}

static void hold(struct bts_order *order, struct held_exec *exec,
                 const struct perf_event_header *record)
{
    struct perf_task task;
    struct mapped_file file;
    buffer_append(&exec->records, record, record->size);
    if (record->type == PERF_RECORD_FORK && perf_decode_task(perf_record_at(record), &task) &&
        !map_find(&order->held, task.pid))
        hold_process(order, exec, task.pid);
    if (record->type == PERF_RECORD_MMAP2 && !exec->is_loaded &&
        perf_decode_mapping(perf_record_at(record), &task, &file)) {
        vector_push(&exec->loaded, (struct address_range){file.start, file.end});
        exec->is_loaded = !strcmp(file.path, MODULE_PATH_VDSO);
    }
}

/* The records may hold another exec, which is then held in its turn. */
static void release(struct bts_order *order, struct held_exec *exec)
{
    vector_for_each(pid, &exec->processes)
        map_remove(&order->held, *pid);
    for (size_t offset = 0; offset < exec->records.size;) {
        const struct perf_event_header *record = (const void *)(exec->records.bytes + offset);
        if (offset)
            bts_order_take(order, record);
        else
            order->deliver(order->context, record);
        offset += record->size;
    }
    vector_deinit(&exec->processes);
    vector_deinit(&exec->loaded);
    buffer_deinit(&exec->records);
    free(exec);
}

/* Both programs may have code at the branch's address. */
static bool begins_program(const struct bts_order *order, const struct held_exec *exec,
                           const struct bts_record *branch)
{
    vector_for_each(range, &exec->loaded)
        if (branch->from >= range->start && branch->from < range->end)
            return !order->follows(order->context, branch);
    return false;
}

void bts_order_take(struct bts_order *order, const struct perf_event_header *record)
{
    struct bts_record branch;
    bool is_branch = record->type == PERF_RECORD_SAMPLE;
    if (!(is_branch ? bts_parse(record, &branch) : perf_parse_origin(record, &branch.origin))) {
        order->deliver(order->context, record);
        return;
    }
    struct held_exec *exec;
    while (
        (exec = map_pointer(&order->held, branch.origin.pid)) && branch.origin.tid == exec->pid &&
        (record->type == PERF_RECORD_EXIT || (is_branch && begins_program(order, exec, &branch))))
        release(order, exec);

    if (!exec && record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        exec = MEMORY_NEW(struct held_exec);
        exec->pid = branch.origin.pid;
        hold_process(order, exec, exec->pid);
    }
    bool is_loss = record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES;
    if (!exec || is_loss || (is_branch && branch.origin.tid == exec->pid))
        order->deliver(order->context, record);
    else
        hold(order, exec, record);
}

void bts_order_finish(struct bts_order *order)
{
    while (order->held.count)
        release(order, map_next(&order->held, NULL)->pointer);
    map_deinit(&order->held);
}
