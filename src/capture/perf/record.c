#include "capture/perf/record.h"

#include "unwind/perf_registers.h"

bool perf_parse_origin(const struct perf_event_header *record, struct perf_origin *origin)
{
    return perf_decode_origin(&(struct perf_layout){PERF_RECORD_SAMPLE_TYPE},
                              perf_record_at(record), origin);
}

/* The words of a record in memory are aligned. */
static const uint64_t *words_at(struct cursor cursor)
{
    return (const void *)cursor.next;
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
    struct perf_layout layout = {PERF_RECORD_SAMPLE_TYPE | (period ? 0 : PERF_SAMPLE_PERIOD),
                                 .user_registers = perf_registers_mask(machine)};
    struct perf_record whole = perf_record_at(record);
    struct perf_fields fields;
    if (!perf_decode_sample(&layout, whole, &fields))
        return false;
    *sample = (struct perf_sample){
        .origin = fields.origin,
        .ip = fields.ip,
        .period = period ? period : fields.period,
        .size = record->size,
        .in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
        .abi = fields.abi,
        .stack = fields.stack.next,
        .stack_size = cursor_remaining(&fields.stack),
    };
    split_chain(words_at(fields.chain), cursor_remaining(&fields.chain) / sizeof(uint64_t), sample);
    if (sample->in_kernel && !sample->kernel_count) {
        sample->kernel_chain = words_at(whole.body); /* the ip */
        sample->kernel_count = 1;
    }
    if (sample->abi)
        sample->arch = perf_registers_convert(machine, sample->abi, layout.user_registers,
                                              words_at(fields.registers), &sample->registers);
    return true;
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
