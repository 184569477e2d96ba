#include "recording/file/reader.h"

#include "base/file.h"
#include "base/memory.h"
#include "recording/file/table_codec.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Tables may take this much memory: a real recording stays far below, a crafted one does not. */
enum {
    BUDGET_BASE = 512 << 20,
    BUDGET_PER_FILE_BYTE = 1000
};

struct reader {
    struct recording *recording;
    struct chunk_file *file;
    uint64_t size;
};

bool reader_recognises(const uint8_t *bytes, size_t size)
{
    return size >= FILE_MAGIC_SIZE && memcmp(bytes, FILE_MAGIC, FILE_MAGIC_SIZE) == 0;
}

static struct error *read_at(const struct reader *reader, void *bytes, size_t size, uint64_t offset)
{
    return file_read_at(reader->file->descriptor, reader->file->name, bytes, size, offset);
}

static struct error *check_header(const struct reader *reader)
{
    uint8_t header[FILE_HEADER_SIZE] = {0};
    TRY(read_at(reader, header, MIN(sizeof(header), reader->size), 0));
    if (!reader_recognises(header, sizeof(header)))
        return error_create("%s is not a footfall recording", reader->file->name);
    struct cursor cursor = cursor_over(header + FILE_MAGIC_SIZE, sizeof(header) - FILE_MAGIC_SIZE);
    uint32_t version = cursor_u32(&cursor);
    if (cursor_u32(&cursor) > FORMAT_VERSION)
        return error_remedy(error_create("%s has format version %u, and this footfall reads %d",
                                         reader->file->name, version, FORMAT_VERSION),
                            "use a newer footfall");
    return NULL;
}

/* Reads the header and head at `offset`. `*whole` is false if the file ends inside the chunk, or
 * goes on in zeroes, as it can after a power cut. */
static struct error *read_chunk(const struct reader *reader, uint64_t offset, struct buffer *prefix,
                                struct chunk *chunk, bool *whole)
{
    static const uint8_t zeroes[CHUNK_HEADER_SIZE];
    uint8_t header[CHUNK_HEADER_SIZE];
    *whole = false;
    if (offset > reader->size || reader->size - offset < sizeof(header))
        return NULL;
    TRY(read_at(reader, header, sizeof(header), offset));
    size_t size = chunk_prefix_size(header);
    if (size > reader->size - offset || memcmp(header, zeroes, sizeof(header)) == 0)
        return NULL;
    TRY(read_at(reader, buffer_room(prefix, size), size, offset));
    if (!chunk_parse(prefix->bytes, size, chunk))
        return chunk_damage(reader->file, offset, "a chunk's header fails its checksum");
    chunk->offset = offset;
    *whole = chunk_stored_size(chunk) <= reader->size - offset;
    return NULL;
}

static void keep_chunk(chunk_vector *chunks, struct chunk chunk)
{
    chunk.head = memory_copy(chunk.head, chunk.head_size);
    vector_push(chunks, chunk);
}

static struct error *list_by_walking(const struct reader *reader, chunk_vector *chunks)
{
    AUTO(buffer_deinit) struct buffer prefix = {0};
    for (uint64_t offset = FILE_HEADER_SIZE;;) {
        struct chunk chunk;
        bool whole;
        TRY(read_chunk(reader, offset, &prefix, &chunk, &whole));
        reader->recording->finished = whole && chunk.kind == CHUNK_INDEX;
        if (!whole || chunk.kind == CHUNK_INDEX)
            return NULL;
        keep_chunk(chunks, chunk);
        offset += chunk_stored_size(&chunk);
    }
}

static bool read_index(const struct reader *reader, struct buffer *body, uint64_t *offset)
{
    uint8_t trailer[FILE_TRAILER_SIZE];
    if (reader->size < sizeof(trailer) ||
        error_discard(read_at(reader, trailer, sizeof(trailer), reader->size - sizeof(trailer))) ||
        memcmp(trailer + 8, TRAILER_MAGIC, 8) != 0)
        return false;
    struct cursor cursor = cursor_over(trailer, 8);
    *offset = cursor_u64(&cursor);
    AUTO(buffer_deinit) struct buffer prefix = {0};
    struct chunk index;
    bool whole;
    return !error_discard(read_chunk(reader, *offset, &prefix, &index, &whole)) && whole &&
           index.kind == CHUNK_INDEX && index.body_size <= 2 * reader->size &&
           !error_discard(chunk_read_body(reader->file, &index, body));
}

/* False if there is no index, or it does not account for every byte before it. */
static bool list_by_index(const struct reader *reader, chunk_vector *chunks)
{
    AUTO(buffer_deinit) struct buffer body = {0};
    uint64_t index_offset;
    if (!read_index(reader, &body, &index_offset))
        return false;
    uint64_t offset = FILE_HEADER_SIZE;
    for (struct cursor cursor = cursor_over(body.bytes, body.size); cursor_remaining(&cursor);) {
        struct chunk chunk = {.offset = cursor_uleb(&cursor)};
        if (chunk.offset != offset || !chunk_parse(cursor.next, cursor_remaining(&cursor), &chunk))
            break;
        cursor_bytes(&cursor, CHUNK_HEADER_SIZE + chunk.head_size);
        keep_chunk(chunks, chunk);
        offset += chunk_stored_size(&chunk);
    }
    reader->recording->finished = offset == index_offset;
    if (offset != index_offset)
        chunk_vector_deinit(chunks);
    return offset == index_offset;
}

static struct error *as_damage(const struct reader *reader, struct error *error)
{
    return error_wrap(error, "%s is damaged", reader->file->name);
}

/* Applies the tables of every whole flush, and moves the other chunks to the recording. */
static struct error *load_chunks(const struct reader *reader, chunk_vector *chunks)
{
    const struct chunk *last_flush = NULL;
    uint64_t unpacked_size = 0;
    vector_for_each(chunk, chunks) {
        unpacked_size += chunk->kind == CHUNK_TABLES ? chunk->body_size : 0;
        if (chunk->kind == CHUNK_TABLES && chunk->head_size && chunk->head[0])
            last_flush = chunk;
    }
    if (!last_flush)
        return error_create("%s was cut off before anything was recorded", reader->file->name);

    uint64_t budget = BUDGET_BASE + BUDGET_PER_FILE_BYTE * reader->size;
    TRY(as_damage(reader, table_spend(&budget, unpacked_size)));
    AUTO(buffer_deinit) struct buffer body = {0};
    vector_for_each(chunk, chunks) {
        if (chunk->kind != CHUNK_TABLES) {
            vector_push(&reader->file->chunks, *chunk);
            chunk->head = NULL;
        } else if (chunk <= last_flush) {
            TRY(chunk_read_body(reader->file, chunk, &body));
            TRY(as_damage(reader, table_decode(reader->recording,
                                               cursor_over(body.bytes, body.size), &budget)));
        }
    }
    return NULL;
}

static struct error *check_rows(const struct recording *recording)
{
    TRY(table_check_all(recording));
    vector_for_each(location, &recording->locations)
        if (location->kind == LOCATION_NAMED && location->address >= recording->frames.count)
            return error_create("a location names a frame that is not there");
    return trace_tables_check(recording);
}

static int compare_samples(const void *first, const void *second)
{
    const struct sample *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->thread, b->thread);
}

static void total_and_sort_samples(struct recording *recording)
{
    bool sorted = true;
    uint64_t latest = 0;
    vector_for_each(sample, &recording->samples) {
        sample->count = MAX(sample->count, 1);
        recording_totals_add(&recording->totals, sample);
        sorted &= sample->time >= latest;
        latest = sample->time;
    }
    if (!sorted)
        vector_sort(&recording->samples, compare_samples);
}

struct error *reader_open(int descriptor, const char *name, struct recording **result)
{
    AUTO(recording_cleanup) struct recording *recording = recording_create();
    recording->file.name = string_copy(name);
    recording->file.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (recording->file.descriptor < 0 || fstat(descriptor, &status) < 0)
        return error_errno(errno, "cannot read %s", name);
    struct reader reader = {recording, &recording->file, (uint64_t)status.st_size};
    TRY(check_header(&reader));

    AUTO(chunk_vector_deinit) chunk_vector chunks = {0};
    if (!list_by_index(&reader, &chunks))
        TRY(list_by_walking(&reader, &chunks));
    TRY(load_chunks(&reader, &chunks));
    TRY(as_damage(&reader, check_rows(recording)));
    if (!recording->events.count && recording->info.mode != MODE_TRACE)
        recording_add_event(recording, "samples", "samples", 0, 0); /* views rely on event 0 */
    total_and_sort_samples(recording);
    *result = TAKE(recording);
    return NULL;
}
