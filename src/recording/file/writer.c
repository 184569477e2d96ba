#include "recording/file/writer.h"

#include "base/destination.h"
#include "base/file.h"
#include "base/memory.h"
#include "recording/file/table_codec.h"
#include <pthread.h>
#include <string.h>

enum {
    TABLES_ZSTD_LEVEL = 3,
    BODY_TARGET = 4 << 20,  /* a flush is split into chunks of about this size */
    SECTION_ROWS = 1 << 16, /* and a table into sections of at most this many rows */
    STACKS_IN_MEMORY = 1 << 20,
    COPIES_IN_A_ROW = 30, /* then a snapshot starts afresh, without the rows that were replaced */
};

struct writer {
    struct recording *recording;
    char *path;
    bool takes_rows;
    bool has_name;       /* some file of this writer's has taken the path */
    bool is_in_snapshot; /* the file is not yet worth its name */
    struct chunk_packer *packer;
    struct buffer body, packed;
    struct {
        uint64_t size, index_size;
        unsigned copies;
    } lasting; /* the start of the last snapshot, which the next one copies */

    pthread_mutex_t lock; /* for the rest, which writer_append() uses from any thread */
    struct destination file;
    uint64_t size;
    struct buffer index; /* for each chunk: its offset, then its header and head */
    struct error *failure;
};

static struct error *copy_failure(const struct writer *writer)
{
    if (!writer->failure)
        return NULL;
    struct error *copy = error_create("%s", writer->failure->message);
    copy->number = writer->failure->number;
    return destination_explain(copy);
}

/* With the lock held, or before other threads know the writer. */
static struct error *write_bytes(struct writer *writer, const void *bytes, size_t size)
{
    if (writer->failure)
        return copy_failure(writer);
    writer->failure = file_write_all(writer->file.descriptor, writer->path, bytes, size);
    if (!writer->failure)
        writer->size += size;
    else /* Should this fail too, a piece of a chunk stays, and reads as the file being cut off. */
        (void)!ftruncate(writer->file.descriptor, (off_t)writer->size);
    return copy_failure(writer);
}

/* Goes on in an empty file that does not have its name yet. The caller ends the `old` one. */
static struct error *change_file(struct writer *writer, struct destination *old)
{
    struct destination file;
    TRY(destination_init(&file, writer->path, 0600));
    *old = writer->file;
    writer->file = file;
    writer->size = 0;
    return NULL;
}

static struct error *start_file(struct writer *writer)
{
    struct destination old;
    TRY(change_file(writer, &old));
    destination_deinit(&old);
    writer->index.size = 0;
    for (unsigned table = 0; table < TABLE_LIMIT; table++) {
        writer->recording->tables[table].saved = 0;
        writer->recording->tables[table].changed.count = 0;
    }
    AUTO(buffer_deinit) struct buffer header = {0};
    buffer_append(&header, FILE_MAGIC, FILE_MAGIC_SIZE);
    buffer_append_number(&header, FORMAT_VERSION, 4);
    buffer_append_number(&header, FORMAT_VERSION, 4); /* the oldest reader that can open it */
    return write_bytes(writer, header.bytes, header.size);
}

static struct writer *allocate_writer(struct recording *recording, const char *path)
{
    struct writer *writer = MEMORY_NEW(struct writer);
    writer->recording = recording;
    writer->path = string_copy(path);
    writer->packer = chunk_packer_create(TABLES_ZSTD_LEVEL);
    pthread_mutex_init(&writer->lock, NULL);
    return writer;
}

static struct error *publish(struct writer *writer)
{
    const struct recording *recording = writer->recording;
    bool is_empty =
        !recording->totals.samples && !recording_counter(recording, COUNTER_INSTRUCTIONS);
    if (!writer->has_name && is_empty && destination_is_taken(&writer->file))
        return NULL;
    pthread_mutex_lock(&writer->lock);
    struct error *error = destination_commit(&writer->file, !writer->has_name);
    pthread_mutex_unlock(&writer->lock);
    writer->has_name |= !error;
    return error;
}

struct error *writer_create(struct recording *recording, const char *path, enum writer_rows rows,
                            struct writer **result)
{
    struct writer *writer = allocate_writer(recording, path);
    writer->takes_rows = rows == WRITER_TAKES_ROWS;
    struct error *error = start_file(writer);
    if (!error)
        error = writer_flush(writer);
    if (error)
        writer_destroy(writer);
    else
        *result = writer;
    return error;
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    destination_deinit(&writer->file);
    chunk_packer_destroy(writer->packer);
    buffer_deinit(&writer->body);
    buffer_deinit(&writer->packed);
    buffer_deinit(&writer->index);
    error_destroy(writer->failure);
    pthread_mutex_destroy(&writer->lock);
    free(writer->path);
    free(writer);
}

struct error *writer_append(struct writer *writer, const struct buffer *packed)
{
    pthread_mutex_lock(&writer->lock);
    buffer_append_uleb(&writer->index, writer->size);
    buffer_append(&writer->index, packed->bytes, chunk_prefix_size(packed->bytes));
    struct error *error = write_bytes(writer, packed->bytes, packed->size);
    pthread_mutex_unlock(&writer->lock);
    return error;
}

/* Rows may refer to rows anywhere in the same flush, so a reader needs to know where it ends. */
static struct error *write_tables(struct writer *writer, bool ends_flush)
{
    uint8_t head = ends_flush;
    chunk_pack(writer->packer, CHUNK_TABLES, &head, sizeof(head), writer->body.bytes,
               writer->body.size, &writer->packed);
    writer->body.size = 0;
    return writer_append(writer, &writer->packed);
}

static struct error *write_section(struct writer *writer, const struct table_schema *schema,
                                   u32_vector *ids)
{
    if (ids->count)
        table_encode(writer->recording, schema, ids->items, ids->count, &writer->body);
    ids->count = 0;
    return writer->body.size >= BODY_TARGET ? write_tables(writer, false) : NULL;
}

static struct error *write_table(struct writer *writer, const struct table_schema *schema)
{
    struct table_state *state = &writer->recording->tables[schema->table];
    struct table_rows rows = schema_rows(writer->recording, schema);
    uint64_t first = schema->table == TABLE_INFO ? 0 : MAX(state->saved, schema->blank_first_row);
    uint64_t end = state->retired + rows.count;
    if (end >= UINT32_MAX)
        return error_remedy(error_create("%s has no room for more %s", writer->path, schema->name),
                            "record for less time, or in pieces with --every");

    u32_vector *ids = &state->changed;
    size_t blob_bytes = 0;
    for (uint64_t id = first; id < end; id++) {
        vector_push(ids, (uint32_t)id);
        uint8_t *row = rows.bytes + (id - state->retired) * schema->row_size;
        if (column_is_blob(schema->columns))
            blob_bytes += column_blob(schema->columns, row)->size;
        if (ids->count >= SECTION_ROWS || blob_bytes >= BODY_TARGET) {
            TRY(write_section(writer, schema, ids));
            blob_bytes = 0;
        }
    }
    state->saved = end;
    return write_section(writer, schema, ids);
}

static void retire(struct recording *recording, enum table table)
{
    struct table_state *state = &recording->tables[table];
    state->retired += schema_rows(recording, schema_of(table)).count;
    schema_resize(recording, schema_of(table), 0);
    hash_index_deinit(&state->interned);
}

static struct error *flush_all_but(struct writer *writer, unsigned left_out)
{
    for (unsigned table = 0; table < TABLE_LIMIT; table++)
        if (schema_of(table) && table != left_out)
            TRY(write_table(writer, schema_of(table)));
    return write_tables(writer, true);
}

struct error *writer_flush(struct writer *writer)
{
    struct recording *recording = writer->recording;
    TRY(flush_all_but(writer, TABLE_NONE));
    if (!writer->is_in_snapshot)
        TRY(publish(writer));
    if (!writer->takes_rows || !recording->samples.count)
        return NULL;
    retire(recording, TABLE_SAMPLES);
    retire(recording, TABLE_RAWS);
    retire(recording, TABLE_WAKEUPS);
    /* A stack that is seen again then gets a second id, which costs only space. */
    if (recording->stacks.count > STACKS_IN_MEMORY)
        retire(recording, TABLE_STACKS);
    return NULL;
}

/* Copying is far quicker than encoding a large program's rows again. */
static struct error *start_file_as_copy(struct writer *writer)
{
    struct destination taken;
    TRY(change_file(writer, &taken));
    AUTO(destination_deinit) struct destination old = taken;
    writer->index.size = writer->lasting.index_size;
    while (writer->size < writer->lasting.size) {
        size_t size = MIN(writer->lasting.size - writer->size, BODY_TARGET);
        writer->packed.size = 0;
        uint8_t *bytes = buffer_room(&writer->packed, size);
        writer->failure = file_read_at(old.descriptor, writer->path, bytes, size, writer->size);
        TRY(write_bytes(writer, bytes, size));
    }
    return NULL;
}

struct error *writer_begin_snapshot(struct writer *writer, unsigned renewed)
{
    writer->is_in_snapshot = true;
    bool copies = writer->lasting.size && writer->lasting.copies < COPIES_IN_A_ROW;
    pthread_mutex_lock(&writer->lock);
    struct error *error = writer->failure ? copy_failure(writer)
                          : copies        ? start_file_as_copy(writer)
                                          : start_file(writer);
    pthread_mutex_unlock(&writer->lock);
    TRY(error);
    writer->recording->tables[renewed].saved = 0;
    TRY(flush_all_but(writer, renewed));
    writer->lasting.size = writer->file.is_unnamed ? writer->size : 0; /* a pipe cannot be read */
    writer->lasting.index_size = writer->index.size;
    writer->lasting.copies = copies ? writer->lasting.copies + 1 : 0;
    return NULL;
}

struct error *writer_commit_snapshot(struct writer *writer)
{
    writer->is_in_snapshot = false;
    return writer_flush(writer);
}

struct error *writer_finish(struct writer *writer)
{
    TRY(writer_flush(writer));
    pthread_mutex_lock(&writer->lock);
    chunk_pack(writer->packer, CHUNK_INDEX, NULL, 0, writer->index.bytes, writer->index.size,
               &writer->packed);
    buffer_append_number(&writer->packed, writer->size, 8);
    buffer_append_string(&writer->packed, TRAILER_MAGIC);
    struct error *error = write_bytes(writer, writer->packed.bytes, writer->packed.size);
    pthread_mutex_unlock(&writer->lock);
    return error ? error : publish(writer);
}

uint64_t writer_size(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t size = writer->size;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

bool writer_has_name(const struct writer *writer)
{
    return writer->has_name;
}

int writer_descriptor(const struct writer *writer)
{
    return writer->file.descriptor;
}

static struct error *save_all(struct writer *writer)
{
    const struct chunk_file *source = &writer->recording->file;
    TRY(start_file(writer));
    TRY(writer_flush(writer));
    vector_for_each(chunk, &source->chunks) {
        size_t size = chunk_stored_size(chunk);
        writer->packed.size = 0;
        TRY(file_read_at(source->descriptor, source->name, buffer_room(&writer->packed, size), size,
                         chunk->offset));
        writer->packed.size = size;
        TRY(writer_append(writer, &writer->packed));
    }
    /* A copy of a recording that was cut off must still say so. */
    bool cut_off = source->descriptor >= 0 && !writer->recording->finished;
    return cut_off ? publish(writer) : writer_finish(writer);
}

struct error *writer_save(struct recording *recording, const char *path)
{
    struct writer *writer = allocate_writer(recording, path);
    writer->has_name = writer->is_in_snapshot = true;
    struct error *error = save_all(writer);
    writer_destroy(writer);
    return error;
}
