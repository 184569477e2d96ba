#include "formats/perf/data_stack.h"

#include "unwind/perf_registers.h"

void data_stacks_init(struct data_stacks *stacks, struct recording *recording,
                      struct tracker *tracker)
{
    *stacks = (struct data_stacks){recording, tracker, stack_walker_create(recording, tracker)};
}

void data_stacks_deinit(struct data_stacks *stacks)
{
    stack_walker_destroy(stacks->walker);
    vector_deinit(&stacks->kernel);
    vector_deinit(&stacks->user);
    vector_deinit(&stacks->guest);
}

static u64_vector *part_of_mode(struct data_stacks *stacks, unsigned mode)
{
    if (mode == PERF_RECORD_MISC_KERNEL)
        return &stacks->kernel;
    return mode >= PERF_RECORD_MISC_HYPERVISOR ? &stacks->guest : &stacks->user;
}

static u64_vector *part_of_mark(struct data_stacks *stacks, uint64_t mark)
{
    if (mark == PERF_CONTEXT_KERNEL)
        return &stacks->kernel;
    return mark == PERF_CONTEXT_USER ? &stacks->user : &stacks->guest;
}

/* Gives the number of addresses in the sample's own chain. */
static size_t split_chain(struct data_stacks *stacks, const struct data_sample *sample,
                          unsigned mode)
{
    stacks->kernel.count = stacks->user.count = stacks->guest.count = 0;
    u64_vector *interrupted = part_of_mode(stacks, mode);
    u64_vector *part = interrupted;
    for (struct cursor chain = sample->fields.chain; cursor_remaining(&chain);) {
        uint64_t address = cursor_u64(&chain);
        if (address >= PERF_CONTEXT_MAX)
            part = part_of_mark(stacks, address);
        else if (address || !part->count) /* a null return address ends a chain */
            vector_push(part, address);
    }
    size_t count = stacks->kernel.count + stacks->user.count + stacks->guest.count;
    for (struct cursor chain = sample->deferred; cursor_remaining(&chain);) {
        uint64_t address = cursor_u64(&chain);
        if (address && address < PERF_CONTEXT_MAX)
            vector_push(&stacks->user, address);
    }
    if (!count && !interrupted->count)
        vector_push(interrupted, sample->fields.ip);
    else if (interrupted->count && sample->fields.ip)
        interrupted->items[0] = sample->fields.ip; /* precise sampling corrects only this */
    return count;
}

static bool prepare_unwinding(const struct data_stacks *stacks,
                              const struct tracked_process *process,
                              const struct data_sample *sample, struct unwind_input *input)
{
    uint64_t values[64] = {0};
    struct cursor registers = sample->fields.registers;
    for (size_t i = 0; cursor_remaining(&registers); i++)
        values[i] = cursor_u64(&registers);
    enum isa machine = stacks->recording->info.isa ? stacks->recording->info.isa : process->isa;
    input->arch =
        perf_registers_convert(machine, sample->fields.abi, sample->event->layout.user_registers,
                               values, &input->registers);
    if (!input->arch) {
        recording_add_note(stacks->recording,
                           "stack copies were not unwound: footfall does not know these registers");
        return false;
    }
    input->big_endian = stacks->recording->info.big_endian;
    input->stack = sample->fields.stack.next;
    input->stack_size = cursor_remaining(&sample->fields.stack);
    input->stack_address = input->registers.values[input->arch->stack_pointer];
    input->chain = stacks->user.items;
    input->chain_count = stacks->user.count;
    return true;
}

static stack_id add_address(struct data_stacks *stacks, struct tracked_process *process,
                            stack_id caller, uint64_t address, enum location_kind kind)
{
    return recording_intern_stack(stacks->recording, caller,
                                  tracker_locate(stacks->tracker, process, address, kind));
}

/* A guest's addresses mean nothing among the host's mappings. */
static stack_id add_part(struct data_stacks *stacks, struct tracked_process *process,
                         stack_id stack, const u64_vector *part)
{
    for (size_t i = part->count; i--;) {
        enum location_kind kind = i ? LOCATION_RETURN : LOCATION_EXACT;
        if (part == &stacks->guest)
            stack = recording_intern_stack(
                stacks->recording, stack,
                recording_intern_location(stacks->recording, 0, part->items[i], kind));
        else
            stack = add_address(stacks, process, stack, part->items[i], kind);
    }
    return stack;
}

static stack_id add_call_records(struct data_stacks *stacks, struct tracked_process *process,
                                 struct cursor records)
{
    stack_id stack = 0;
    for (size_t i = cursor_remaining(&records) / PERF_BRANCH_SIZE; i--;) {
        struct perf_branch call = perf_branch_at(records, i);
        if (call.from)
            stack = add_address(stacks, process, stack, call.from, LOCATION_EXACT);
    }
    return stack;
}

struct walked_stack data_stacks_walk(struct data_stacks *stacks, struct tracked_process *process,
                                     const struct data_sample *sample, unsigned mode)
{
    size_t depth = split_chain(stacks, sample, mode);
    struct unwind_input input = {0};
    if (sample->fields.abi && sample->event->layout.sample_type & PERF_SAMPLE_STACK_USER &&
        !stacks->guest.count && prepare_unwinding(stacks, process, sample, &input))
        return stack_walker_walk(stacks->walker, process, &input, stacks->kernel.items,
                                 stacks->kernel.count);

    struct walked_stack walked = {.end = depth == sample->event->depth_limit ? STACK_TOO_DEEP
                                                                             : STACK_AS_IMPORTED};
    if (sample->fields.is_deferred && !cursor_remaining(&sample->deferred))
        walked.end = STACK_CUT_BEFORE_IMPORT;
    if (data_event_has_call_records(sample->event) && cursor_remaining(&sample->fields.branches)) {
        walked = (struct walked_stack){add_call_records(stacks, process, sample->fields.branches),
                                       STACK_AS_IMPORTED};
        stacks->user.count = MIN(stacks->user.count, (size_t)1);
    }
    walked.stack = add_part(stacks, process, walked.stack, &stacks->user);
    walked.stack = add_part(stacks, process, walked.stack, &stacks->kernel);
    walked.stack = add_part(stacks, process, walked.stack, &stacks->guest);
    return walked;
}
