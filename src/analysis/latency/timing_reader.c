#include "analysis/latency/timing_reader.h"

#include "arch/system_calls.h"
#include "base/memory.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    LARGEST_ERROR = 4095
};

struct error *timing_reader_close(struct timing_reader *reader)
{
    map_for_each(entry, &reader->chunks) {
        vector_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&reader->chunks);
    buffer_deinit(&reader->body);
    return TAKE(reader->error);
}

static u32_vector *chunks_of(struct timing_reader *reader, thread_id thread)
{
    struct map_entry *entry = map_at(&reader->chunks, thread);
    return entry->pointer = entry->pointer ?: MEMORY_NEW(u32_vector);
}

static void list_chunks(struct timing_reader *reader)
{
    const chunk_vector *chunks = &reader->recording->file.chunks;
    struct timings_head head;
    for (uint32_t i = 0; i < chunks->count; i++) {
        if (chunks->items[i].kind != CHUNK_TIMINGS || !timings_head_read(&chunks->items[i], &head))
            continue;
        u32_vector *indexes = chunks_of(reader, head.thread);
        vector_push(indexes, i);
    }
}

static bool advance(struct timing_reader *reader)
{
    const struct chunk_file *file = &reader->recording->file;
    while (!reader->error && !timings_next(&reader->rest, &reader->timing)) {
        const u32_vector *indexes = chunks_of(reader, reader->thread);
        if (reader->rest.failed)
            reader->error = error_create("the timings in %s are damaged", file->name);
        if (reader->error || reader->next_chunk == indexes->count)
            return false;
        reader->error = chunk_read_body(
            file, &file->chunks.items[indexes->items[reader->next_chunk++]], &reader->body);
        reader->rest = cursor_over(reader->body.bytes, reader->body.size);
        reader->timing = (struct timing){0};
    }
    return !reader->error;
}

const struct timing *timing_reader_next(struct timing_reader *reader, thread_id thread,
                                        uint64_t first, uint64_t end)
{
    if (!reader->chunks.count)
        list_chunks(reader);
    if (thread != reader->thread || first < reader->passed) {
        reader->thread = thread;
        reader->next_chunk = 0;
        reader->rest = cursor_over(NULL, 0);
        reader->has_timing = reader->is_given = true;
    }
    reader->passed = first;
    while (reader->has_timing && (reader->is_given || reader->timing.instruction <= first)) {
        reader->has_timing = advance(reader);
        reader->is_given = false;
    }
    reader->is_given = reader->has_timing && reader->timing.instruction <= end;
    return reader->is_given ? &reader->timing : NULL;
}

struct system_call_text timing_system_call_name(const struct recording *recording, uint32_t number)
{
    struct system_call_text name;
    enum isa isa = recording->info.isa;
    const char *known = isa == arch_of_host()->isa ? system_call_name(isa, number) : NULL;
    if (known)
        snprintf(name.text, sizeof(name.text), "%s", known);
    else
        snprintf(name.text, sizeof(name.text), "syscall_%" PRIu32, number);
    return name;
}

struct system_call_text timing_system_call_result(int64_t result)
{
    struct system_call_text text;
    const char *error =
        result < 0 && result >= -LARGEST_ERROR ? strerrorname_np((int)-result) : NULL;
    if (error)
        snprintf(text.text, sizeof(text.text), "-%s", error);
    else if (result > UINT32_MAX)
        snprintf(text.text, sizeof(text.text), "0x%" PRIx64, (uint64_t)result);
    else
        snprintf(text.text, sizeof(text.text), "%" PRId64, result);
    return text;
}
