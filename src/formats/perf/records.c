#include "formats/perf/records.h"

#include <sys/sysmacros.h>

/* Newer than some kernels' headers. */
enum {
    FORMAT_LOST = 1 << 4,
    MISC_MAPPING_HAS_BUILD_ID = 1 << 14,
    BRANCH_HARDWARE_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19
};

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
    WORD = sizeof(uint64_t),
    BUILD_ID_SIZE = 20,
    TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER
};

bool perf_record_take(struct cursor *records, struct perf_record *record)
{
    struct cursor next = *records;
    record->type = cursor_u32(&next);
    record->misc = cursor_u16(&next);
    record->body = cursor_split(&next, cursor_u16(&next) - sizeof(struct perf_event_header));
    if (!next.failed)
        *records = next;
    return !next.failed;
}

static uint64_t count_bits(uint64_t bits)
{
    return (uint64_t)__builtin_popcountll(bits);
}

static uint64_t take_word_if(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

static struct cursor take_array(struct cursor *body, uint64_t count, uint64_t item_size)
{
    return cursor_split(body, MIN(count, (uint64_t)UINT32_MAX) * item_size);
}

/* The fields from the task to the CPU, which a sample and a trailer have in the same order. Gives
 * the address that a sample may have among them. */
static uint64_t take_origin(struct cursor *body, uint64_t type, struct perf_origin *origin)
{
    if (type & PERF_SAMPLE_TID) {
        origin->pid = cursor_u32(body);
        origin->tid = cursor_u32(body);
    }
    origin->time = take_word_if(body, type & PERF_SAMPLE_TIME);
    uint64_t address = take_word_if(body, type & PERF_SAMPLE_ADDR);
    if (type & PERF_SAMPLE_ID)
        origin->id = cursor_u64(body);
    take_word_if(body, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU) {
        origin->cpu = cursor_u32(body);
        cursor_u32(body);
    }
    return address;
}

bool perf_decode_origin(const struct perf_layout *layout, struct perf_record record,
                        struct perf_origin *origin)
{
    struct cursor *body = &record.body;
    uint64_t type = layout->sample_type;
    *origin = (struct perf_origin){0};
    if (record.type == PERF_RECORD_SAMPLE) {
        origin->id = take_word_if(body, type & PERF_SAMPLE_IDENTIFIER);
        take_word_if(body, type & PERF_SAMPLE_IP);
        take_origin(body, type, origin);
    } else {
        cursor_bytes(body, cursor_remaining(body) - count_bits(type & TRAILER_FIELDS) * WORD);
        take_origin(body, type & TRAILER_FIELDS, origin);
        if (type & PERF_SAMPLE_IDENTIFIER)
            origin->id = cursor_u64(body);
    }
    return !body->failed;
}

static uint64_t counter_time_words(uint64_t format)
{
    return count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static struct cursor take_counters(struct cursor *body, uint64_t format)
{
    uint64_t words = 1 + count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST));
    if (!(format & PERF_FORMAT_GROUP))
        return take_array(body, words + counter_time_words(format), WORD);
    uint64_t count = cursor_u64(body);
    take_array(body, counter_time_words(format), WORD);
    return take_array(body, count, words * WORD);
}

bool perf_next_counter(const struct perf_layout *layout, struct cursor *counters, uint64_t *id,
                       uint64_t *value)
{
    uint64_t format = layout->read_format;
    if (!cursor_remaining(counters) || !(format & PERF_FORMAT_ID))
        return false;
    *value = cursor_u64(counters);
    take_array(counters, format & PERF_FORMAT_GROUP ? 0 : counter_time_words(format), WORD);
    *id = cursor_u64(counters);
    take_array(counters, count_bits(format & FORMAT_LOST), WORD);
    return true;
}

static void take_chain(struct cursor *body, struct perf_fields *fields)
{
    fields->chain = take_array(body, cursor_u64(body), WORD);
    struct cursor last_two = fields->chain;
    cursor_bytes(&last_two, cursor_remaining(&last_two) - 2 * (size_t)WORD);
    fields->is_deferred = cursor_u64(&last_two) == CONTEXT_USER_DEFERRED;
    if (fields->is_deferred) {
        fields->cookie = cursor_u64(&last_two);
        fields->chain.end -= 2 * (size_t)WORD;
    }
}

/* Fields that come after the stack say nothing about where the code was. */
bool perf_decode_sample(const struct perf_layout *layout, struct perf_record record,
                        struct perf_fields *fields)
{
    struct cursor *body = &record.body;
    uint64_t type = layout->sample_type;
    *fields = (struct perf_fields){.origin.id = take_word_if(body, type & PERF_SAMPLE_IDENTIFIER)};
    fields->ip = take_word_if(body, type & PERF_SAMPLE_IP);
    fields->address = take_origin(body, type, &fields->origin);
    fields->period = take_word_if(body, type & PERF_SAMPLE_PERIOD);
    if (type & PERF_SAMPLE_READ)
        fields->counters = take_counters(body, layout->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        take_chain(body, fields);
    if (type & PERF_SAMPLE_RAW)
        fields->raw = cursor_split(body, cursor_u32(body));
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = cursor_u64(body);
        take_word_if(body, layout->branch_type & BRANCH_HARDWARE_INDEX);
        fields->branches = take_array(body, count, PERF_BRANCH_SIZE);
        take_array(body, layout->branch_type & BRANCH_COUNTERS ? count : 0, WORD);
    }
    fields->abi = take_word_if(body, type & PERF_SAMPLE_REGS_USER);
    if (fields->abi)
        fields->registers = take_array(body, count_bits(layout->user_registers), WORD);
    uint64_t room = take_word_if(body, type & PERF_SAMPLE_STACK_USER);
    if (room) {
        struct cursor copy = cursor_split(body, room);
        uint64_t used = cursor_u64(body);
        fields->stack = cursor_split(&copy, MIN(used, room));
    }
    return !body->failed;
}

struct perf_branch perf_branch_at(struct cursor branches, size_t index)
{
    cursor_bytes(&branches, index * PERF_BRANCH_SIZE);
    uint64_t from = cursor_u64(&branches);
    return (struct perf_branch){from, cursor_u64(&branches)};
}

bool perf_decode_task(struct perf_record record, struct perf_task *task)
{
    task->pid = cursor_u32(&record.body);
    task->parent_pid = cursor_u32(&record.body);
    task->tid = cursor_u32(&record.body);
    task->parent_tid = cursor_u32(&record.body);
    return !record.body.failed;
}

static struct perf_task take_task(struct cursor *body)
{
    uint32_t pid = cursor_u32(body);
    return (struct perf_task){.pid = pid, .tid = cursor_u32(body)};
}

bool perf_decode_name(struct perf_record record, struct perf_task *task, const char **name)
{
    *task = take_task(&record.body);
    *name = cursor_string(&record.body);
    return !record.body.failed;
}

static void take_identity(struct cursor *body, uint16_t misc, struct mapped_file *file)
{
    if (misc & MISC_MAPPING_HAS_BUILD_ID) {
        uint8_t size = cursor_u8(body);
        cursor_bytes(body, 3);
        file->build_id_size = MIN(size, BUILD_ID_SIZE);
        file->build_id = cursor_bytes(body, BUILD_ID_SIZE);
    } else {
        uint32_t major = cursor_u32(body), minor = cursor_u32(body);
        file->device = makedev(major, minor);
        file->inode = cursor_u64(body);
        cursor_u64(body); /* the inode's generation */
    }
}

bool perf_decode_mapping(struct perf_record record, struct perf_task *task,
                         struct mapped_file *file)
{
    struct cursor *body = &record.body;
    *task = take_task(body);
    *file = (struct mapped_file){.start = cursor_u64(body)};
    if (__builtin_add_overflow(file->start, cursor_u64(body), &file->end))
        file->end = UINT64_MAX;
    file->file_offset = cursor_u64(body);
    if (record.type == PERF_RECORD_MMAP2) {
        take_identity(body, record.misc, file);
        cursor_u64(body); /* protection and flags */
    }
    file->path = cursor_string(body);
    return !body->failed && file->start < file->end;
}

bool perf_decode_lost(struct perf_record record, uint64_t *count)
{
    take_word_if(&record.body, record.type == PERF_RECORD_LOST); /* the event's id */
    *count = cursor_u64(&record.body);
    return !record.body.failed;
}
