#include "capture/perf/record.h"

#include "base/cursor.h"
#include "unwind/perf_registers.h"

#include <sys/sysmacros.h>

enum {
    ORIGIN_SIZE = 32,
    BUILD_ID_LIMIT = 20
};

static struct cursor record_body(const struct perf_event_header *record)
{
    struct cursor cursor = cursor_over(record, record->size);
    cursor_bytes(&cursor, sizeof(*record));
    return cursor;
}

static void read_origin(struct cursor *cursor, struct perf_origin *origin)
{
    origin->pid = cursor_u32(cursor);
    origin->tid = cursor_u32(cursor);
    origin->time = cursor_u64(cursor);
    origin->id = cursor_u64(cursor);
    origin->cpu = (uint32_t)cursor_u64(cursor);
}

bool perf_parse_origin(const struct perf_event_header *record, struct perf_origin *origin)
{
    struct cursor cursor = record_body(record);
    cursor_bytes(&cursor, record->type == PERF_RECORD_SAMPLE
                              ? sizeof(uint64_t)
                              : cursor_remaining(&cursor) - ORIGIN_SIZE);
    read_origin(&cursor, origin);
    return !cursor.failed;
}

static const uint64_t *read_words(struct cursor *cursor, uint64_t count)
{
    return (const void *)cursor_bytes(cursor, MIN(count, UINT16_MAX) * sizeof(uint64_t));
}

static void split_chain(const uint64_t *chain, size_t count, struct perf_sample *sample)
{
    for (size_t first = 0; first < count;) {
        uint64_t context = chain[first++];
        size_t end = first;
        while (end < count && chain[end] < PERF_CONTEXT_MAX)
            end++;
        if (context == PERF_CONTEXT_KERNEL) {
            sample->kernel_chain = chain + first;
            sample->kernel_count = end - first;
        } else if (context == PERF_CONTEXT_USER) {
            sample->user_chain = chain + first;
            sample->user_count = end - first;
        }
        first = end;
    }
}

bool perf_parse_sample(const struct perf_event_header *record, uint64_t period,
                       struct perf_sample *sample)
{
    enum isa machine = arch_of_host()->isa;
    uint64_t mask = perf_registers_mask(machine);
    struct cursor cursor = record_body(record);
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    *sample =
        (struct perf_sample){.size = record->size, .in_kernel = mode != PERF_RECORD_MISC_USER};
    const uint64_t *ip = read_words(&cursor, 1);
    read_origin(&cursor, &sample->origin);
    sample->period = period ? period : cursor_u64(&cursor);
    uint64_t chain_count = cursor_u64(&cursor);
    const uint64_t *chain = read_words(&cursor, chain_count);
    sample->abi = cursor_u64(&cursor);
    const uint64_t *values = read_words(&cursor, sample->abi ? __builtin_popcountll(mask) : 0);
    uint64_t room = cursor_u64(&cursor);
    sample->stack = cursor_bytes(&cursor, room);
    uint64_t used = room ? cursor_u64(&cursor) : 0;
    if (cursor.failed || used > room)
        return false;

    sample->ip = *ip;
    sample->stack_size = used;
    split_chain(chain, chain_count, sample);
    if (sample->in_kernel && !sample->kernel_count) {
        sample->kernel_chain = ip;
        sample->kernel_count = 1;
    }
    if (sample->abi)
        sample->arch =
            perf_registers_convert(machine, sample->abi, mask, values, &sample->registers);
    return true;
}

bool perf_parse_task(const struct perf_event_header *record, struct perf_task *task)
{
    struct cursor cursor = record_body(record);
    task->pid = cursor_u32(&cursor);
    task->parent_pid = cursor_u32(&cursor);
    task->tid = cursor_u32(&cursor);
    task->parent_tid = cursor_u32(&cursor);
    return !cursor.failed;
}

bool perf_parse_name(const struct perf_event_header *record, struct perf_task *task,
                     const char **name)
{
    struct cursor cursor = record_body(record);
    *task = (struct perf_task){.pid = cursor_u32(&cursor)};
    task->tid = cursor_u32(&cursor);
    *name = cursor_string(&cursor);
    return !cursor.failed;
}

bool perf_parse_mapping(const struct perf_event_header *record, struct mapped_file *file)
{
    struct cursor cursor = record_body(record);
    *file = (struct mapped_file){0};
    cursor_u64(&cursor); /* pid and tid */
    file->start = cursor_u64(&cursor);
    file->end = file->start + cursor_u64(&cursor);
    file->file_offset = cursor_u64(&cursor);
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)cursor_u32(&cursor);
        file->build_id_size = MIN(size, BUILD_ID_LIMIT);
        file->build_id = cursor_bytes(&cursor, BUILD_ID_LIMIT);
    } else {
        uint32_t major = cursor_u32(&cursor), minor = cursor_u32(&cursor);
        file->device = makedev(major, minor);
        file->inode = cursor_u64(&cursor);
        cursor_u64(&cursor); /* the inode's generation */
    }
    cursor_u64(&cursor); /* protection and flags */
    file->path = cursor_string(&cursor);
    return !cursor.failed && file->start < file->end;
}

bool perf_parse_lost(const struct perf_event_header *record, uint64_t *count)
{
    struct cursor cursor = record_body(record);
    if (record->type == PERF_RECORD_LOST)
        cursor_u64(&cursor); /* the event's id */
    *count = cursor_u64(&cursor);
    return !cursor.failed;
}

struct unwind_input perf_sample_input(const struct perf_sample *sample)
{
    return (struct unwind_input){
        .arch = sample->arch,
        .registers = sample->registers,
        .stack = sample->stack,
        .stack_address = sample->registers.values[sample->arch->stack_pointer],
        .stack_size = sample->stack_size,
        .chain = sample->user_chain,
        .chain_count = sample->user_count,
    };
}

struct walked_stack perf_sample_walk(const struct perf_sample *sample, struct stack_walker *walker,
                                     struct tracked_process *process)
{
    if (!sample->arch) {
        struct walked_stack walked =
            stack_walker_walk(walker, process, NULL, sample->kernel_chain, sample->kernel_count);
        if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE) /* as for the kernel's own threads */
            walked.end = STACK_COMPLETE;
        return walked;
    }
    struct unwind_input input = perf_sample_input(sample);
    return stack_walker_walk(walker, process, &input, sample->kernel_chain, sample->kernel_count);
}
