#include "analysis/trace/choice.h"

#include "recording/model/lookup.h"

static uint64_t saturating_sum(uint64_t first, uint64_t second)
{
    return first + second < first ? UINT64_MAX : first + second;
}

struct trace_choice trace_choice_of(const struct recording *recording, const struct filter *filter,
                                    thread_id thread)
{
    static const struct filter everything;
    struct trace_choice choice = {filter ? filter : &everything, thread, 0, UINT64_MAX};
    if (choice.filter->has_time) {
        choice.from = filter->from ? saturating_sum(recording->info.start_time, filter->from) : 0;
        choice.to = saturating_sum(recording->info.start_time, filter->to);
    }
    return choice;
}

bool trace_choice_accepts_thread(const struct trace_choice *choice,
                                 const struct recording *recording, thread_id thread)
{
    uint8_t states = choice->filter->states;
    return (!choice->thread || thread == choice->thread) &&
           (!states || (states & 1 << STATE_RUNNING)) &&
           filter_accepts_thread(choice->filter, recording, thread);
}

void trace_choice_narrow(const struct trace_choice *choice, struct trace_catalogue *catalogue)
{
    size_t count = 0;
    vector_for_each(chunk, &catalogue->chunks)
        if (chunk->head.end_time >= choice->from && chunk->head.start_time < choice->to &&
            trace_choice_accepts_instructions(choice, chunk->head.thread,
                                              chunk->head.first_instruction,
                                              chunk->head.instructions) &&
            trace_choice_accepts_thread(choice, catalogue->recording, chunk->head.thread))
            catalogue->chunks.items[count++] = *chunk;
    catalogue->chunks.count = count;
}

struct error *trace_choice_check_for_counts(const struct trace_choice *choice)
{
    if (!choice->filter->has_time && !trace_choice_looks_at_stacks(choice))
        return NULL;
    return error_remedy(error_create("--time, --focus and --ignore need the order and the stacks, "
                                     "which a recording made with --counts does not hold"),
                        "record with --trace alone");
}

uint8_t trace_choice_marks(const struct trace_choice *choice, struct recording *recording,
                           struct map *functions, module_id module, uint64_t address)
{
    const struct filter *filter = choice->filter;
    frame_id frame = lookup_address(recording, module, address);
    uint8_t marks = MARK_KNOWN;
    if (filter->no_inline)
        frame = lookup_outermost(recording, frame);
    for (; frame; frame = recording->frames.items[frame].inlined_into) {
        struct map_entry *entry = map_at(functions, recording->frames.items[frame].function);
        if (!entry->value) {
            function_id function = (function_id)entry->key;
            entry->value = MARK_KNOWN |
                           (filter_matches(filter->focus, recording, function) ? MARK_FOCUSED : 0) |
                           (filter_matches(filter->ignore, recording, function) ? MARK_IGNORED : 0);
        }
        marks |= (uint8_t)entry->value;
    }
    return marks;
}
