#include "formats/perf/data_stream.h"

#include "base/memory.h"
#include "base/text.h"
#include "formats/input.h"
#include "formats/perf/data_sample.h"
#include <string.h>
#include <zstd.h>

enum {
    UNPACK_BLOCK = 256 << 10,
    /* Unpacked records wait in memory. Above the first size those that are safely in order go on;
     * above the second, in a file without rounds, all do. */
    QUEUE_SOFT_LIMIT = 32 << 20,
    QUEUE_HARD_LIMIT = 192 << 20,
    /* Copies of stacks pack far better than other data and are not kept, so towards the limit on
     * expansion a record's bytes beyond the first few hundred count for little. */
    CHARGED_IN_FULL = 256,
    CHARGE_DIVISOR = 12,
};

struct queued {
    uint64_t time, order;
    const uint8_t *bytes;
    uint16_t size;
    bool owned;
};

struct stream {
    struct data_header *header;
    struct data_listener *listener;
    struct progress *progress;
    bool big_endian;
    uint64_t file_size;

    VECTOR(struct queued) queue;
    size_t owned_size, soft_limit;
    uint64_t order, last_time;
    uint64_t latest, latest_of_last_round; /* no later round holds a time before the second */

    ZSTD_DStream *unpacker;
    struct buffer unpacked; /* a record may span compressed ones, so its beginning waits here */
    uint64_t charged;

    uint32_t trace_kind;
    uint64_t trace_size;
};

static void stream_deinit(struct stream *stream)
{
    vector_for_each(item, &stream->queue)
        if (item->owned)
            free((void *)item->bytes);
    vector_deinit(&stream->queue);
    ZSTD_freeDStream(stream->unpacker);
    buffer_deinit(&stream->unpacked);
}

static int compare_queued(const void *left_item, const void *right_item)
{
    const struct queued *left = left_item;
    const struct queued *right = right_item;
    return left->time != right->time ? COMPARE(left->time, right->time)
                                     : COMPARE(left->order, right->order);
}

static struct cursor records_over(const struct stream *stream, const uint8_t *bytes, size_t size)
{
    struct cursor records = cursor_over(bytes, size);
    records.big_endian = stream->big_endian;
    return records;
}

static struct error *deliver_until(struct stream *stream, uint64_t limit)
{
    vector_sort(&stream->queue, compare_queued);
    struct queued *items = stream->queue.items;
    struct error *error = NULL;
    size_t done = 0;
    for (; !error && done < stream->queue.count && items[done].time <= limit; done++) {
        struct cursor bytes = records_over(stream, items[done].bytes, items[done].size);
        struct perf_record record;
        if (perf_record_take(&bytes, &record))
            error = stream->listener->record(stream->listener, &record, items[done].time);
        if (items[done].owned) {
            stream->owned_size -= items[done].size;
            free((void *)items[done].bytes);
        }
        if (!stream->unpacker && done % 256 == 0)
            progress_update(stream->progress, "reading samples", done, stream->queue.count);
    }
    stream->queue.count -= done;
    if (done)
        memmove(items, items + done, stream->queue.count * sizeof(*items));
    stream->soft_limit = QUEUE_SOFT_LIMIT + 2 * stream->owned_size;
    return error;
}

/* A record without a time stays where it was, behind the one before it. */
static struct error *enqueue(struct stream *stream, const struct perf_record *record,
                             bool is_unpacked)
{
    data_record_time(stream->header, record, &stream->last_time);
    stream->latest = MAX(stream->latest, stream->last_time);
    const uint8_t *start = record->body.next - sizeof(struct perf_event_header);
    size_t size = (size_t)(record->body.end - start);
    vector_push(&stream->queue, (struct queued){stream->last_time, stream->order++,
                                                is_unpacked ? memory_copy(start, size) : start,
                                                (uint16_t)size, is_unpacked});
    stream->owned_size += is_unpacked ? size : 0;
    return stream->owned_size > QUEUE_HARD_LIMIT ? deliver_until(stream, UINT64_MAX) : NULL;
}

static struct error *take_plain(struct stream *stream, struct perf_record record, bool is_unpacked)
{
    if (record.type < DATA_RECORD_ATTRIBUTE || record.type > DATA_RECORD_LAST_KNOWN)
        return enqueue(stream, &record, is_unpacked);
    if (record.type == DATA_RECORD_AUXTRACE_INFO)
        stream->trace_kind = cursor_u32(&record.body);
    if (record.type != DATA_RECORD_FINISHED_ROUND)
        return data_header_update(stream->header, record);
    uint64_t safe = stream->latest_of_last_round;
    stream->latest_of_last_round = stream->latest;
    return stream->owned_size > stream->soft_limit ? deliver_until(stream, safe) : NULL;
}

static struct error *take_unpacked(struct stream *stream)
{
    struct buffer *unpacked = &stream->unpacked;
    struct cursor records = records_over(stream, unpacked->bytes, unpacked->size);
    for (struct perf_record record; perf_record_take(&records, &record);) {
        size_t size = sizeof(struct perf_event_header) + cursor_remaining(&record.body);
        stream->charged += MIN(size, (size_t)CHARGED_IN_FULL) + size / CHARGE_DIVISOR;
        TRY(take_plain(stream, record, true));
    }
    unpacked->size = cursor_remaining(&records);
    memmove(unpacked->bytes, records.next, unpacked->size);
    if (unpacked->size > UINT16_MAX)
        return error_create("a compressed record is damaged");
    return input_check_expansion(stream->file_size, stream->charged);
}

/* All the compressed records of a file are one zstd stream. */
static struct error *take_compressed(struct stream *stream, struct perf_record record)
{
    if (record.type == DATA_RECORD_COMPRESSED_2)
        record.body = cursor_split(&record.body, cursor_u64(&record.body));
    if (record.body.failed)
        return error_create("a compressed record is damaged");
    if (!stream->unpacker && !(stream->unpacker = ZSTD_createDStream()))
        memory_exhausted();
    ZSTD_inBuffer input = {record.body.next, cursor_remaining(&record.body)};
    for (bool may_have_more = true; may_have_more;) {
        ZSTD_outBuffer output = {buffer_room(&stream->unpacked, UNPACK_BLOCK), UNPACK_BLOCK};
        size_t status = ZSTD_decompressStream(stream->unpacker, &output, &input);
        if (ZSTD_isError(status))
            return error_create("cannot unpack a compressed record: %s", ZSTD_getErrorName(status));
        stream->unpacked.size += output.pos;
        TRY(take_unpacked(stream));
        may_have_more = input.pos < input.size || output.pos == output.size;
    }
    return NULL;
}

static void note_hardware_trace(const struct stream *stream)
{
    static const char *const names[] = {"a hardware", "an Intel PT", "an intel_bts//",
                                        "an Arm CoreSight", "an Arm SPE"};
    if (stream->trace_size || stream->trace_kind)
        recording_add_note(stream->header->recording,
                           "the file holds %s trace (%s), which footfall does not decode; perf "
                           "inject --itrace can turn it into samples",
                           names[stream->trace_kind < COUNT_OF(names) ? stream->trace_kind : 0],
                           text_size(stream->trace_size).text);
}

struct error *data_stream_read(struct data_header *header, struct cursor records,
                               struct progress *progress, struct data_listener *listener)
{
    AUTO(stream_deinit)
    struct stream stream = {.header = header,
                            .listener = listener,
                            .progress = progress,
                            .big_endian = records.big_endian,
                            .file_size = cursor_remaining(&records),
                            .soft_limit = QUEUE_SOFT_LIMIT};
    for (struct perf_record record; perf_record_take(&records, &record);) {
        if (record.type == DATA_RECORD_COMPRESSED || record.type == DATA_RECORD_COMPRESSED_2) {
            progress_update(progress, "reading samples",
                            stream.file_size - cursor_remaining(&records), stream.file_size);
            TRY(take_compressed(&stream, record));
        } else if (record.type == DATA_RECORD_AUXTRACE) { /* these two have data after them */
            uint64_t size = cursor_u64(&record.body);
            stream.trace_size += cursor_bytes(&records, size) ? size : 0;
        } else if (record.type == DATA_RECORD_TRACING_DATA) {
            cursor_bytes(&records, cursor_u32(&record.body));
        } else {
            TRY(take_plain(&stream, record, false));
        }
    }
    if (records.failed || cursor_remaining(&records) || stream.unpacked.size)
        header->recording->finished = false;
    note_hardware_trace(&stream);
    return deliver_until(&stream, UINT64_MAX);
}
