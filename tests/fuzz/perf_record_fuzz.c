/* A byte of choices, then records as they lie in a perf ring. */
#include "base/cursor.h"
#include "base/hash.h"
#include "base/memory.h"
#include "capture/perf/record.h"
#include "capture/perf/ring.h"
#include <string.h>

enum {
    WORD = 8,
    RING_SIZE = 1 << 16
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* So that the sanitizer sees whether what a parser points at is there. */
static void touch(const void *bytes, size_t size)
{
    static volatile uint64_t sink;
    sink = size ? hash_bytes(bytes, size) : sink;
}

static void parse(const struct perf_event_header *record, uint64_t period)
{
    struct perf_sample sample;
    struct perf_task task;
    struct mapped_file file;
    const char *name = NULL;
    perf_parse_origin(record, &sample.origin);
    perf_decode_task(perf_record_at(record), &task);
    perf_decode_lost(perf_record_at(record), &(uint64_t){0});
    if (perf_decode_name(perf_record_at(record), &task, &name))
        touch(name, strlen(name));
    if (perf_decode_mapping(perf_record_at(record), &task, &file)) {
        touch(file.path, strlen(file.path));
        touch(file.build_id, file.build_id_size);
    }
    if (!perf_parse_sample(record, period, &sample))
        return;
    touch(sample.kernel_chain, sample.kernel_count * WORD);
    touch(sample.user_chain, sample.user_count * WORD);
    touch(sample.stack, sample.stack_size);
    if (sample.arch && perf_sample_input(&sample).stack_size > record->size)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static uint8_t data[RING_SIZE];
    static uint64_t room[PERF_LARGEST_RECORD / WORD];
    struct cursor input = cursor_over(bytes, MIN(size, RING_SIZE));
    uint8_t choices = cursor_u8(&input);
    uint64_t period = choices & 1, position = RING_SIZE - (uint64_t)(choices >> 1) * WORD;
    uint64_t head = position;
    memset(data, 0, sizeof(data));
    while (cursor_remaining(&input))
        data[head++ % RING_SIZE] = cursor_u8(&input);

    const struct perf_ring ring = {.data = data, .size = RING_SIZE};
    for (uint16_t length; (length = perf_ring_header(&ring, position).size); position += length) {
        if (length % WORD || length > head - position)
            break; /* the kernel frames its records, whatever is in them */
        perf_ring_time(&ring, position);
        const struct perf_event_header *copy = perf_ring_copy(&ring, position, period, room);
        if (copy->size > length || copy->size % WORD)
            abort();
        AUTO_FREE struct perf_event_header *exact = malloc(copy->size);
        parse(memcpy(exact, copy, copy->size), period);
    }
    return 0;
}
