#include "formats/perf/data_sample.h"

/* Newer than some kernels' headers. */
enum {
    FORMAT_LOST = 1 << 4,
    BRANCH_HARDWARE_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19
};

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
    WORD = sizeof(uint64_t)
};

static uint64_t count_bits(uint64_t bits)
{
    return (uint64_t)__builtin_popcountll(bits);
}

static uint64_t word_at(struct cursor body, uint64_t index)
{
    cursor_bytes(&body, index * WORD);
    return cursor_u64(&body);
}

/* Counting from 1. */
static uint64_t word_from_end(struct cursor body, uint64_t index)
{
    cursor_bytes(&body, cursor_remaining(&body) - index * WORD);
    return cursor_u64(&body);
}

/* The id lies at the same place for every event of a file, so the first event tells where. */
static const struct data_event *event_of(const struct data_header *header,
                                         const struct data_record *record)
{
    const struct data_event *first = header->events.items;
    if (header->events.count < 2)
        return first;
    uint64_t type = first->sample_type;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    uint64_t id = 0; /* as in the records that perf makes up for what ran before it */
    if (type & PERF_SAMPLE_IDENTIFIER)
        id = is_sample ? word_at(record->body, 0) : word_from_end(record->body, 1);
    else if (type & PERF_SAMPLE_ID && is_sample)
        id = word_at(record->body, count_bits(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                      PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)));
    else if (type & PERF_SAMPLE_ID)
        id = word_from_end(record->body,
                           1 + count_bits(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)));
    const struct data_event *event = data_header_find_event(header, id);
    return event || (id && is_sample) ? event : first;
}

bool data_record_time(const struct data_header *header, const struct data_record *record,
                      uint64_t *time)
{
    const struct data_event *event = event_of(header, record);
    uint64_t type = event ? event->sample_type : 0;
    if (!(type & PERF_SAMPLE_TIME))
        return false;
    if (record->type == PERF_RECORD_SAMPLE)
        *time =
            word_at(record->body,
                    count_bits(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)));
    else if (event->has_trailers)
        *time = word_from_end(record->body,
                              1 + count_bits(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                                     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)));
    return record->type == PERF_RECORD_SAMPLE || event->has_trailers;
}

static struct cursor take_array(struct cursor *body, uint64_t count, uint64_t item_size)
{
    return cursor_split(body, MIN(count, (uint64_t)UINT32_MAX) * item_size);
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

bool data_sample_next_counter(struct data_sample *sample, uint64_t *id, uint64_t *value)
{
    uint64_t format = sample->event->read_format;
    if (!cursor_remaining(&sample->counters) || !(format & PERF_FORMAT_ID))
        return false;
    *value = cursor_u64(&sample->counters);
    take_array(&sample->counters, format & PERF_FORMAT_GROUP ? 0 : counter_time_words(format),
               WORD);
    *id = cursor_u64(&sample->counters);
    take_array(&sample->counters, count_bits(format & FORMAT_LOST), WORD);
    return true;
}

static uint64_t take_word_if(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

static void take_fixed_fields(struct cursor *body, struct data_sample *sample)
{
    const struct data_event *event = sample->event;
    uint64_t type = event->sample_type;
    take_word_if(body, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_word_if(body, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = cursor_u32(body);
        sample->tid = cursor_u32(body);
    }
    sample->time = take_word_if(body, type & PERF_SAMPLE_TIME);
    sample->address = take_word_if(body, type & PERF_SAMPLE_ADDR);
    take_word_if(body, type & PERF_SAMPLE_ID);
    take_word_if(body, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = cursor_u32(body);
        cursor_u32(body);
    }
    sample->period = event->has_frequency ? 1 : event->period;
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(body);
}

static void take_chain(struct cursor *body, struct data_sample *sample)
{
    sample->chain = take_array(body, cursor_u64(body), WORD);
    sample->is_deferred = word_from_end(sample->chain, 2) == CONTEXT_USER_DEFERRED;
    if (sample->is_deferred) {
        sample->cookie = word_from_end(sample->chain, 1);
        sample->chain.end -= 2 * (size_t)WORD;
    }
}

/* Fields that come after the stack say nothing about where the code was. */
bool data_sample_parse(const struct data_header *header, const struct data_record *record,
                       struct data_sample *sample)
{
    const struct data_event *event = event_of(header, record);
    if (!event)
        return false;
    *sample = (struct data_sample){.event = event};
    struct cursor body = record->body;
    uint64_t type = event->sample_type;
    take_fixed_fields(&body, sample);
    if (type & PERF_SAMPLE_READ)
        sample->counters = take_counters(&body, event->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        take_chain(&body, sample);
    if (type & PERF_SAMPLE_RAW)
        cursor_bytes(&body, cursor_u32(&body));
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = cursor_u64(&body);
        take_word_if(&body, event->branch_type & BRANCH_HARDWARE_INDEX);
        sample->branches = take_array(&body, count, DATA_BRANCH_SIZE);
        take_array(&body, event->branch_type & BRANCH_COUNTERS ? count : 0, WORD);
    }
    sample->abi = take_word_if(&body, type & PERF_SAMPLE_REGS_USER);
    if (sample->abi)
        sample->registers = take_array(&body, count_bits(event->user_registers), WORD);
    uint64_t room = take_word_if(&body, type & PERF_SAMPLE_STACK_USER);
    if (room) {
        struct cursor copy = cursor_split(&body, room);
        uint64_t used = cursor_u64(&body);
        sample->stack = cursor_split(&copy, MIN(used, room));
    }
    return !body.failed;
}

struct data_branch data_branch_at(struct cursor branches, size_t index)
{
    uint64_t first = index * (DATA_BRANCH_SIZE / WORD);
    return (struct data_branch){word_at(branches, first), word_at(branches, first + 1)};
}
