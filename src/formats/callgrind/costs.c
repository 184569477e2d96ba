#include "formats/callgrind/costs.h"

#include "analysis/profile.h"
#include "analysis/trace/owner.h"
#include "analysis/trace/trace_counts.h"
#include "recording/model/lookup.h"

void costs_deinit(struct costs *costs)
{
    vector_deinit(&costs->lines);
    map_deinit(&costs->rows);
}

static function_id function_of(struct recording *recording, frame_id frame)
{
    return lookup_canonical(recording, recording->frames.items[frame].function);
}

static struct cost_line line_at(struct recording *recording, frame_id frame, uint64_t address)
{
    return (struct cost_line){.function = function_of(recording, frame),
                              .file = recording->frames.items[frame].file,
                              .line = recording->frames.items[frame].line,
                              .address = address};
}

static void add_cost(struct costs *costs, struct cost_line line, function_id callee, uint64_t calls,
                     uint64_t count)
{
    uint64_t key = hash_pair(
        hash_pair(map_key(line.function, callee), map_key(line.file, line.line)), line.address);
    struct map_entry *entry = map_at(&costs->rows, key);
    if (!entry->value) {
        line.callee = callee;
        vector_push(&costs->lines, line);
        entry->value = costs->lines.count;
    }
    costs->lines.items[entry->value - 1].calls += calls;
    costs->lines.items[entry->value - 1].count += count;
    costs->total += callee ? 0 : count;
}

/* Readers add up the calls to a function to get its total. So under recursion only the outermost
 * call carries the cost: `last_seen` holds the `mark` of the last stack that each function
 * was on. */
static void add_stack(struct costs *costs, const struct profile *profile,
                      const struct profile_entry *entry, struct map *last_seen, uint64_t mark)
{
    struct recording *recording = profile->recording;
    AUTO(vector_deinit) u32_vector locations = {0};
    AUTO(vector_deinit) u32_vector frames = {0};
    profile_stack_locations(recording, entry->stack, &locations);
    struct cost_line caller = {0};
    vector_for_each(id, &locations) {
        struct location location = recording->locations.items[*id];
        frames.count = 0;
        profile_append_frames(recording, *id, profile->no_inline, &frames);
        vector_for_each(frame, &frames) {
            struct cost_line line =
                line_at(recording, *frame, location.kind == LOCATION_NAMED ? 0 : location.address);
            struct map_entry *seen = map_at(last_seen, line.function);
            if (caller.function)
                add_cost(costs, caller, line.function, entry->count,
                         seen->value == mark ? 0 : entry->count);
            seen->value = mark;
            caller = line;
        }
    }
    if (caller.function)
        add_cost(costs, caller, 0, 0, entry->count);
}

static struct error *collect_samples(const struct subject *subject, struct costs *costs)
{
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(subject->recording, subject->filter, DETAIL_ADDRESSES, subject->progress,
                        &profile));
    AUTO(map_deinit) struct map last_seen = {0};
    for (size_t i = 0; i < profile.entries.count; i++)
        if (profile.entries.items[i].count)
            add_stack(costs, &profile, &profile.entries.items[i], &last_seen, i + 1);
    return NULL;
}

/* As in callgrind's own files, inlined code has its own line but belongs to the outer function, so
 * that every call is one that was made. */
static struct cost_line instruction_at(struct recording *recording, module_id module,
                                       uint64_t address)
{
    frame_id frame = lookup_address(recording, module, address);
    struct cost_line line = line_at(recording, frame, address);
    line.function = function_of(recording, lookup_outermost(recording, frame));
    return line;
}

static struct error *collect_trace(const struct subject *subject, struct costs *costs)
{
    struct recording *recording = subject->recording;
    struct trace_counts_options options = {
        .filter = subject->filter, .inclusive = true, .progress = subject->progress};
    AUTO(trace_counts_deinit) struct trace_counts counts = {0};
    TRY(trace_counts_collect(recording, &options, &counts));
    for (block_id id = 1; id < counts.blocks.count; id++) {
        struct trace_block block = recording->trace.blocks.items[id];
        struct trace_code code = trace_block_code(recording, id);
        uint64_t runs = counts.blocks.items[id].runs;
        for (uint32_t i = 0; runs && i < code.count; block.address += code.lengths[i++])
            add_cost(costs, instruction_at(recording, block.module, block.address), 0, 0, runs);
    }
    vector_for_each(edge, &counts.edges) {
        function_id callee =
            edge->from && edge->count ? trace_edge_callee(recording, edge->from, edge->to) : 0;
        if (callee)
            add_cost(costs,
                     instruction_at(recording, recording->trace.blocks.items[edge->from].module,
                                    trace_block_last_address(recording, edge->from)),
                     callee, edge->count, edge->inclusive);
    }
    if (!counts.has_inclusive)
        progress_notice(subject->progress,
                        "a --counts recording cannot tell what calls cost, so each is given as 0");
    return NULL;
}

static int compare_lines(const void *left_line, const void *right_line)
{
    const struct cost_line *left = left_line;
    const struct cost_line *right = right_line;
    int order = COMPARE(map_key(left->function, left->file), map_key(right->function, right->file));
    if (!order)
        order = COMPARE(left->address, right->address);
    return order ? order
                 : COMPARE(map_key(left->line, left->callee), map_key(right->line, right->callee));
}

struct error *costs_collect(const struct subject *subject, struct costs *costs)
{
    bool is_trace = subject->recording->info.mode == MODE_TRACE;
    TRY(is_trace ? collect_trace(subject, costs) : collect_samples(subject, costs));
    vector_sort(&costs->lines, compare_lines);
    return NULL;
}
