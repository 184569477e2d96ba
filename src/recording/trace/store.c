#include "recording/trace/store.h"

#include "base/file.h"
#include "base/memory.h"
#include <errno.h>
#include <sys/mman.h>

#define MEMORY_FILE_NAME "the trace in memory"

void store_deinit(struct store *store)
{
    packed_chunk_vector_deinit(&store->chunks);
    vector_deinit(&store->tallies);
}

/* Drops each thread's chunks that come before its last N branches. */
static void keep_only_the_last(struct store *store)
{
    AUTO(map_deinit) struct map kept = {0};
    size_t count = 0;
    for (size_t i = store->chunks.count; i-- > 0;) {
        struct packed_chunk *chunk = &store->chunks.items[i];
        uint64_t *branches = &map_at(&kept, chunk->head.thread)->value;
        if (*branches >= store->options.last) {
            buffer_deinit(&chunk->bytes);
            chunk->bytes = (struct buffer){0};
        }
        *branches += chunk->head.branches;
    }
    vector_for_each(chunk, &store->chunks)
        if (chunk->bytes.size)
            store->chunks.items[count++] = *chunk;
    store->chunks.count = count;
}

void store_accept(struct store *store, struct worker_results *results)
{
    vector_append(&store->recording->trace.links, &results->links);
    vector_for_each(chunk, &results->chunks) {
        vector_push(&store->chunks, *chunk);
        store->instructions += chunk->head.instructions;
        store->branches += chunk->head.branches;
    }
    if (store->options.last && results->chunks.count)
        keep_only_the_last(store);
    results->chunks.count = results->links.count = 0;
    if (results->flushed) {
        vector_deinit(&store->tallies);
        store->tallies = results->tallies;
        results->tallies = (tally_vector){0};
    }
    if (results->workers > 1)
        recording_set_counter(store->recording, "encoding_threads", results->workers);
    if (results->pooled_threads) {
        recording_set_counter(store->recording, "pooled_threads", results->pooled_threads);
        recording_add_note(store->recording,
                           "to keep the file small, the counts of some threads were added to an "
                           "earlier thread of the same name; see pooled_threads");
    }
}

static bool tally_is_sound(const struct trace_tables *tables, const struct trace_tally *tally)
{
    return tally->route < tables->routes.count && tally->target < tables->forks.count;
}

static uint64_t count_runs(const struct store *store, u64_vector *block_runs)
{
    const struct trace_tables *tables = &store->recording->trace;
    uint64_t branches = 0;
    vector_resize(block_runs, tables->blocks.count);
    vector_for_each(tally, &store->tallies) {
        if (tally->target || !tally_is_sound(tables, tally))
            continue;
        const struct trace_route *route = &tables->routes.items[tally->route];
        for (uint32_t i = 0; i < route->leg_count; i++) {
            struct trace_leg leg = trace_route_leg(tables->legs.items, route, i);
            block_runs->items[leg.block] += tally->count;
            if (leg.taken && trace_kind_branches(tables->blocks.items[leg.block].last_kind))
                branches += tally->count;
        }
    }
    return branches;
}

void store_sum_up(struct store *store, bool is_complete)
{
    struct recording *recording = store->recording;
    AUTO(vector_deinit) u64_vector runs = {0};
    bool uses_tallies = is_complete || store->options.counts;
    uint64_t branches = uses_tallies ? count_runs(store, &runs) : store->branches;
    uint64_t instructions = uses_tallies ? 0 : store->instructions;
    for (block_id id = 1; id < runs.count; id++) {
        const struct trace_block *block = &recording->trace.blocks.items[id];
        if (!runs.items[id] || trace_block_is_record_end(block))
            continue;
        instructions += runs.items[id] * trace_block_code(recording, id).count;
        if (is_complete && recording->info.mode == MODE_TRACE)
            map_at(&recording->totals.self, id)->value = runs.items[id];
    }
    recording_set_counter(recording, COUNTER_INSTRUCTIONS, instructions);
    recording_set_counter(recording, COUNTER_BRANCHES, branches);
}

static struct error *append_in_memory(struct chunk_file *file, const struct buffer *packed)
{
    if (file->descriptor < 0) {
        file->descriptor = memfd_create("footfall", MFD_CLOEXEC);
        if (file->descriptor < 0)
            return error_errno(errno, "cannot make room for " MEMORY_FILE_NAME);
        free(file->name);
        file->name = string_copy(MEMORY_FILE_NAME);
    }
    struct chunk chunk;
    off_t offset = lseek(file->descriptor, 0, SEEK_END);
    if (offset < 0 || !chunk_parse(packed->bytes, packed->size, &chunk))
        return error_create("cannot add to " MEMORY_FILE_NAME);
    TRY(file_write_all(file->descriptor, MEMORY_FILE_NAME, packed->bytes, packed->size));
    chunk.offset = (uint64_t)offset;
    chunk.head = memory_copy(chunk.head, chunk.head_size);
    vector_push(&file->chunks, chunk);
    return NULL;
}

static struct error *write_chunks(struct store *store)
{
    struct writer *writer = store->options.writer;
    if (writer)
        TRY(writer_flush(writer));
    vector_for_each(chunk, &store->chunks)
        TRY(writer ? writer_append(writer, &chunk->bytes)
                   : append_in_memory(&store->recording->file, &chunk->bytes));
    return NULL;
}

static void replace_tallies(struct store *store)
{
    struct trace_tables *tables = &store->recording->trace;
    tables->tallies.count = 1;
    vector_for_each(tally, &store->tallies)
        if (tally_is_sound(tables, tally))
            vector_push(&tables->tallies, *tally);
}

struct error *store_write(struct store *store)
{
    struct writer *writer = store->options.writer;
    if (store->options.counts)
        replace_tallies(store);
    if (writer && store_takes_snapshots(store)) {
        TRY(writer_begin_snapshot(writer, TABLE_TALLIES));
        TRY(write_chunks(store));
        return writer_commit_snapshot(writer);
    }
    struct error *error = write_chunks(store);
    packed_chunk_vector_deinit(&store->chunks);
    store->chunks = (packed_chunk_vector){0};
    return error;
}
