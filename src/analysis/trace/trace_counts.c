#include "analysis/trace/trace_counts.h"

#include "analysis/trace/inclusive.h"
#include "analysis/trace/owner.h"
#include "analysis/trace/parallel_replay.h"
#include "base/memory.h"

/* One member's counts. Most edges follow from the routes' runs, and the rest are counted singly. */
struct route_counts {
    uint64_t *runs;    /* by route_id */
    struct map edges;  /* from and to -> count */
    struct map summed; /* route_id -> those of its runs whose last edge is in `edges` already */
    struct map legs;   /* block and whether it was taken -> runs outside any route */
};

struct counting {
    struct trace_choice choice;
    uint8_t *ends_in_edge; /* by route_id: a taken call or jump to a target that it does not name */
    struct route_counts members[REPLAY_WORKER_LIMIT];
};

static bool is_edge(const struct trace_tables *tables, struct trace_leg leg)
{
    uint8_t kind = tables->blocks.items[leg.block].last_kind;
    return leg.taken && (kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP);
}

static struct trace_leg last_leg(const struct trace_tables *tables, route_id id)
{
    const struct trace_route *route = &tables->routes.items[id];
    return route->leg_count ? trace_route_leg(tables->legs.items, route, route->leg_count - 1)
                            : (struct trace_leg){0};
}

static block_id first_block(const struct trace_tables *tables, route_id id)
{
    return tables->legs.items[tables->routes.items[id].first_leg].block;
}

/* A route's `next` may be a fork that was never filled in, when the log moved on to another. */
static block_id named_target(const struct trace_tables *tables, route_id id)
{
    return trace_fork_block(tables, tables->routes.items[id].next);
}

static void count_chunk(void *context, unsigned member, struct decoder *decoder,
                        const struct listed_chunk *chunk)
{
    struct counting *counting = context;
    struct route_counts *counts = &counting->members[member];
    const struct trace_tables *tables = &decoder->catalogue->recording->trace;
    bool begins = false;
    for (enum decoded_kind kind; (kind = decoder_next(decoder)) != DECODED_END;) {
        if (kind == DECODED_ENTRY)
            begins = trace_entry_may_begin_function(decoder->entry);
        if (kind != DECODED_ROUTES)
            continue;
        uint32_t count =
            decoder->route_count * trace_choice_accepts_time(&counting->choice, decoder->time);
        if (begins && count)
            map_at(&counts->edges, first_block(tables, decoder->routes[0]))->value++;
        begins = false;
        for (uint32_t i = 0; i < count; i++) {
            route_id id = decoder->routes[i];
            counts->runs[id]++;
            if (!counting->ends_in_edge[id])
                continue;
            block_id to =
                i + 1 < count ? first_block(tables, decoder->routes[i + 1]) : decoder_peek(decoder);
            map_at(&counts->edges, map_key(last_leg(tables, id).block, to))->value++;
        }
    }
}

static void count_totals(void *context, unsigned member, struct totals_reader *reader,
                         const struct listed_chunk *last)
{
    struct route_counts *counts = &((struct counting *)context)->members[member];
    for (struct totals_record total; totals_reader_next(reader, &total);) {
        if (total.code > TOTAL_LAST_STOP)
            continue;
        block_id block = (block_id)total.value;
        if (total.code == TOTAL_ROUTE) {
            block = first_block(reader->tables, (route_id)total.value);
            counts->runs[total.value] += total.count;
            map_at(&counts->summed, total.value)->value += total.count;
        } else if (total.code == TOTAL_BLOCK || total.code == TOTAL_TAKEN_BLOCK) {
            map_at(&counts->legs, map_key(block, total.code == TOTAL_TAKEN_BLOCK))->value +=
                total.count;
        }
        block_id from = total.from < TOTAL_FROM_BLOCK ? 0 : total.from - TOTAL_FROM_BLOCK;
        if (total.from != TOTAL_FROM_NOTHING)
            map_at(&counts->edges, map_key(from, block))->value += total.count;
    }
}

static struct error *count_tallies(const struct recording *recording, struct counting *counting)
{
    const struct trace_tables *tables = &recording->trace;
    struct route_counts *counts = &counting->members[0];
    TRY(trace_choice_check_for_counts(&counting->choice));
    thread_id thread = 0;
    bool chosen = false;
    vector_for_each(tally, &tables->tallies) {
        if (tally->thread != thread)
            chosen =
                trace_choice_accepts_thread(&counting->choice, recording, thread = tally->thread);
        if (chosen && !tally->target)
            counts->runs[tally->route] += tally->count;
        else if (chosen && (!tally->route || counting->ends_in_edge[tally->route]))
            map_at(&counts->edges, map_key(last_leg(tables, tally->route).block,
                                           trace_fork_block(tables, tally->target)))
                ->value += tally->count;
    }
    return NULL;
}

static void count_leg(const struct trace_tables *tables, struct trace_leg leg, block_id to,
                      uint64_t runs, struct trace_counts *counts, struct map *edges)
{
    counts->blocks.items[leg.block].runs += runs;
    if (leg.taken && trace_kind_branches(tables->blocks.items[leg.block].last_kind))
        counts->blocks.items[leg.block].taken += runs;
    if (to && is_edge(tables, leg))
        map_at(edges, map_key(leg.block, to))->value += runs;
}

/* Dozens of routes share each leg, so their runs are added up first. */
static void spread_over_blocks(const struct trace_tables *tables, const struct counting *counting,
                               struct trace_counts *counts, struct map *edges)
{
    AUTO_FREE uint64_t *changes = memory_allocate(tables->legs.count, sizeof(*changes));
    for (route_id id = 1; id < tables->routes.count; id++) {
        const struct trace_route *route = &tables->routes.items[id];
        uint64_t runs = 0, summed = 0;
        for (size_t i = 0; i < REPLAY_WORKER_LIMIT; i++) {
            runs += counting->members[i].runs[id];
            summed += map_value(&counting->members[i].summed, id);
        }
        if (!runs || !route->leg_count)
            continue;
        changes[route->first_leg] += runs;
        changes[route->first_leg + route->leg_count - 1] -= runs;
        count_leg(tables, last_leg(tables, id), 0, summed, counts, edges);
        if (runs != summed)
            count_leg(tables, last_leg(tables, id), named_target(tables, id), runs - summed, counts,
                      edges);
    }
    const struct trace_leg *legs = tables->legs.items;
    for (uint64_t i = 0, passing = 0; i + 1 < tables->legs.count; i++)
        if ((passing += changes[i]))
            count_leg(tables, legs[i], legs[i + 1].block, passing, counts, edges);
}

static struct error *count_routes(struct recording *recording,
                                  const struct trace_counts_options *options,
                                  struct trace_counts *counts, struct map *edges)
{
    const struct trace_tables *tables = &recording->trace;
    struct counting counting = {trace_choice_of(recording, options->filter, options->thread),
                                memory_allocate(tables->routes.count, 1)};
    for (route_id id = 1; id < tables->routes.count; id++)
        counting.ends_in_edge[id] =
            is_edge(tables, last_leg(tables, id)) && !named_target(tables, id);
    for (size_t i = 0; i < REPLAY_WORKER_LIMIT; i++)
        counting.members[i].runs = memory_allocate(tables->routes.count, sizeof(uint64_t));
    struct replay_jobs jobs = {count_chunk, count_totals, &counting};
    struct error *error =
        recording->info.flags & RECORDING_COUNTS_ONLY
            ? count_tallies(recording, &counting)
            : parallel_replay_run(recording, &counting.choice, options->progress, &jobs);
    spread_over_blocks(tables, &counting, counts, edges);
    for (size_t i = 0; i < REPLAY_WORKER_LIMIT; i++) {
        map_for_each(entry, &counting.members[i].edges)
            map_at(edges, entry->key)->value += entry->value;
        map_for_each(entry, &counting.members[i].legs)
            count_leg(tables, (struct trace_leg){(block_id)(entry->key >> 32), entry->key & 1}, 0,
                      entry->value, counts, edges);
        map_deinit(&counting.members[i].edges);
        map_deinit(&counting.members[i].summed);
        map_deinit(&counting.members[i].legs);
        free(counting.members[i].runs);
    }
    free(counting.ends_in_edge);
    return error;
}

/* Slower, for what needs the call stack at each step. */
static struct error *count_steps(struct recording *recording,
                                 const struct trace_counts_options *options,
                                 struct trace_counts *counts, struct map *edges,
                                 struct inclusive *inclusive)
{
    struct replay *replay;
    TRY(replay_open(recording, options->filter, options->thread, options->progress, &replay));
    replay_order_by_thread(replay);
    for (const struct replay_step *step; (step = replay_next(replay));) {
        counts->blocks.items[step->block].runs++;
        counts->blocks.items[step->block].taken += step->taken;
        if (UNLIKELY(trace_entry_may_begin_function(step->entry)))
            map_at(edges, step->block)->value++;
        bool has_edge = is_edge(&recording->trace, (struct trace_leg){step->block, step->taken});
        if (has_edge)
            map_at(edges, map_key(step->block, step->next))->value++;
        if (options->inclusive)
            inclusive_take(inclusive, step, replay_stack(replay), has_edge);
    }
    inclusive_finish(inclusive);
    counts->has_inclusive = options->inclusive;
    return replay_close(replay);
}

static int compare_edges(const void *first, const void *second)
{
    const struct trace_edge *a = first, *b = second;
    return COMPARE(map_key(a->from, a->to), map_key(b->from, b->to));
}

struct error *trace_counts_collect(struct recording *recording,
                                   const struct trace_counts_options *options,
                                   struct trace_counts *counts)
{
    *counts = (struct trace_counts){0};
    bool has_path = !(recording->info.flags & RECORDING_COUNTS_ONLY);
    if (has_path)
        TRY(replay_require_instructions(recording));
    vector_resize(&counts->blocks, recording->trace.blocks.count);
    struct trace_choice choice = trace_choice_of(recording, options->filter, options->thread);
    AUTO(map_deinit) struct map edges = {0};
    AUTO(inclusive_deinit) struct inclusive inclusive = {.recording = recording};
    if (has_path &&
        (options->inclusive || choice.filter->calls || trace_choice_looks_at_stacks(&choice)))
        TRY(count_steps(recording, options, counts, &edges, &inclusive));
    else
        TRY(count_routes(recording, options, counts, &edges));
    map_for_each(entry, &edges)
        if ((block_id)entry->key)
            vector_push(&counts->edges,
                        (struct trace_edge){(block_id)(entry->key >> 32), (block_id)entry->key,
                                            entry->value, map_value(&inclusive.sums, entry->key)});
    vector_sort(&counts->edges, compare_edges);
    for (block_id id = 1; id < counts->blocks.count; id++) {
        counts->instructions +=
            counts->blocks.items[id].runs * trace_block_code(recording, id).count;
        counts->branches += counts->blocks.items[id].taken;
    }
    return NULL;
}

void trace_counts_deinit(struct trace_counts *counts)
{
    vector_deinit(&counts->blocks);
    vector_deinit(&counts->edges);
}
