#include "capture/wall/known_waits.h"

#include "capture/process/target_memory.h"
#include <string.h>

enum {
    MOST_WAITS = 16,
    WORD = sizeof(uint64_t),
};

void known_waits_deinit(known_wait_vector *waits)
{
    vector_for_each(wait, waits)
        vector_deinit(&wait->slots);
    vector_deinit(waits);
    *waits = (known_wait_vector){0};
}

static bool holds(const uint8_t *copy, uint64_t start, size_t size, struct return_slot slot)
{
    uint64_t offset = slot.address - start;
    return offset < size && size - offset >= WORD && !memcmp(copy + offset, &slot.value, WORD);
}

/* Each return address lies in the frame of the function that was called. */
static bool find_slots(struct known_wait *wait, const struct unwind_input *input,
                       const unwind_frame_vector *frames)
{
    for (size_t i = 1; i < frames->count; i++) {
        struct return_slot slot = {frames->items[i].stack_pointer, frames->items[i].pc};
        if (slot.address - input->stack_address > input->stack_size)
            return false;
        do
            slot.address -= WORD;
        while (slot.address >= frames->items[i - 1].stack_pointer &&
               !holds(input->stack, input->stack_address, input->stack_size, slot));
        if (slot.address < frames->items[i - 1].stack_pointer)
            return false;
        vector_push(&wait->slots, slot);
    }
    return wait->slots.count;
}

void known_waits_add(known_wait_vector *waits, const struct sample *sample,
                     const struct unwind_input *input, const unwind_frame_vector *frames)
{
    struct known_wait added = {*sample};
    if (!find_slots(&added, input, frames)) {
        vector_deinit(&added.slots);
        return;
    }
    size_t place = 0, size = added.slots.count * sizeof(struct return_slot);
    while (place < MIN(waits->count, MOST_WAITS - 1) &&
           (waits->items[place].slots.count != added.slots.count ||
            memcmp(waits->items[place].slots.items, added.slots.items, size) != 0))
        place++;
    if (place < waits->count) {
        vector_deinit(&waits->items[place].slots);
        vector_remove(waits, place);
    }
    vector_insert(waits, 0, added);
}

const struct sample *known_waits_match(const known_wait_vector *waits, uint32_t tid, uint8_t *room,
                                       size_t room_size)
{
    uint64_t start = UINT64_MAX, end = 0;
    vector_for_each(wait, waits) {
        start = MIN(start, wait->slots.items[0].address);
        end = MAX(end, vector_last(&wait->slots)->address + WORD);
    }
    /* A thread that changes stacks, as with coroutines, leaves waits intact that it is not in. */
    if (end - start > room_size)
        return NULL;
    size_t size = target_memory_read(tid, start, room, end - start);
    const struct sample *match = NULL;
    vector_for_each(wait, waits) {
        size_t held = 0;
        while (held < wait->slots.count && holds(room, start, size, wait->slots.items[held]))
            held++;
        if (held == wait->slots.count && match)
            return NULL;
        if (held == wait->slots.count)
            match = &wait->sample;
    }
    return match;
}
