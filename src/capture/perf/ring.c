#include "capture/perf/ring.h"

#include "unwind/perf_registers.h"

#include <string.h>
#include <sys/mman.h>

/* Offsets in the layout of record.h. */
enum {
    WORD = 8,
    SAMPLE_TIME = 3 * WORD,
    SAMPLE_AFTER_CPU = 6 * WORD,
    TIME_FROM_END = 3 * WORD
};

bool perf_ring_map(struct perf_ring *ring, int descriptor, size_t size)
{
    size_t page = (size_t)getpagesize();
    uint8_t *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){(void *)memory, memory + page, size};
    return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    *ring = (struct perf_ring){0};
}

uint64_t perf_ring_head(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

uint64_t perf_ring_tail(const struct perf_ring *ring)
{
    return ring->control->data_tail;
}

void perf_ring_release(struct perf_ring *ring, uint64_t position)
{
    __atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

static void read_bytes(const struct perf_ring *ring, uint64_t position, void *bytes, size_t size)
{
    size_t offset = position & (ring->size - 1), before_end = MIN(size, ring->size - offset);
    memcpy(bytes, ring->data + offset, before_end);
    memcpy((uint8_t *)bytes + before_end, ring->data, size - before_end);
}

static uint64_t read_word(const struct perf_ring *ring, uint64_t position)
{
    uint64_t word = 0;
    read_bytes(ring, position, &word, sizeof(word));
    return word;
}

struct perf_event_header perf_ring_header(const struct perf_ring *ring, uint64_t position)
{
    struct perf_event_header header;
    read_bytes(ring, position, &header, sizeof(header));
    return header;
}

uint64_t perf_ring_time(const struct perf_ring *ring, uint64_t position)
{
    struct perf_event_header header = perf_ring_header(ring, position);
    return read_word(ring, header.type == PERF_RECORD_SAMPLE
                               ? position + SAMPLE_TIME
                               : position + header.size - TIME_FROM_END);
}

/* Where in a sample the bytes of the stack begin. Their room's size is the word before. */
static uint64_t stack_offset(const struct perf_ring *ring, uint64_t position, uint64_t period)
{
    uint64_t offset = SAMPLE_AFTER_CPU + (period ? 0 : WORD);
    uint64_t chain_count = read_word(ring, position + offset);
    offset += WORD + WORD * MIN(chain_count, UINT16_MAX);
    if (read_word(ring, position + offset) != PERF_SAMPLE_REGS_ABI_NONE)
        offset += WORD * (uint64_t)__builtin_popcountll(perf_registers_mask(arch_of_host()->isa));
    return offset + WORD + WORD;
}

struct perf_event_header *perf_ring_copy(const struct perf_ring *ring, uint64_t position,
                                         uint64_t period, void *room)
{
    struct perf_event_header header = perf_ring_header(ring, position), *record = room;
    bool has_stack = header.type == PERF_RECORD_SAMPLE && header.size > SAMPLE_AFTER_CPU + WORD;
    uint64_t offset = has_stack ? stack_offset(ring, position, period) : 0;
    if (!offset || offset + WORD > header.size) {
        read_bytes(ring, position, room, MIN(header.size, ring->size));
        return record;
    }
    uint64_t used = read_word(ring, position + header.size - WORD), *words = room;
    uint64_t kept = MIN(roundup(MAX(used, 1), WORD), header.size - WORD - offset);
    read_bytes(ring, position, room, offset + kept);
    words[offset / WORD - 1] = kept;
    words[(offset + kept) / WORD] = used;
    record->size = (uint16_t)(offset + kept + WORD);
    return record;
}
