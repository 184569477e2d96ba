#include "analysis/trace/classifier.h"

#include "analysis/trace/owner.h"
#include "analysis/trace/stacks.h"
#include "base/memory.h"
#include "recording/model/lookup.h"

void classifier_init(struct classifier *classifier, struct recording *recording,
                     enum breakdown_key key, bool no_inline)
{
    *classifier = (struct classifier){.recording = recording, .key = key, .no_inline = no_inline};
    classifier->blocks = memory_allocate(recording->trace.blocks.count, sizeof(struct block_class));
    pthread_mutex_init(&classifier->lock, NULL);
}

void classifier_deinit(struct classifier *classifier)
{
    pthread_mutex_destroy(&classifier->lock);
    free(classifier->blocks);
    vector_deinit(&classifier->stretches);
    map_deinit(&classifier->by_frame);
    map_deinit(&classifier->by_chain);
}

/* Equal for frames that the view does not tell apart. */
static uint64_t hash_of_chain(const struct classifier *classifier, module_id module, frame_id id)
{
    struct recording *recording = classifier->recording;
    uint64_t hash = module;
    for (id = classifier->no_inline ? lookup_outermost(recording, id) : id; id;) {
        struct frame frame = recording->frames.items[id];
        hash = hash_pair(hash, lookup_canonical(recording, frame.function));
        if (classifier->key == BY_LINE)
            hash = hash_pair(hash, map_key(frame.file, frame.line));
        id = frame.inlined_into;
    }
    return hash;
}

/* `*end` gets the address up to which the class is the same. */
static location_id classify(struct classifier *classifier, module_id module, uint64_t address,
                            uint64_t *end)
{
    struct recording *recording = classifier->recording;
    *end = address;
    if (classifier->key == BY_ADDRESS)
        return recording_intern_location(recording, module, address, LOCATION_EXACT);
    const struct span *span = lookup_span(recording, module, address);
    if (span && span->frame)
        *end = span->start + span->size;
    frame_id frame = span && span->frame ? span->frame : lookup_address(recording, module, address);
    struct map_entry *known = map_at(&classifier->by_frame, map_key(module, frame));
    if (!known->value) {
        struct map_entry *first =
            map_at(&classifier->by_chain, hash_of_chain(classifier, module, frame));
        if (!first->value)
            first->value = recording_intern_location(recording, module, address, LOCATION_EXACT);
        known->value = first->value;
    }
    return (location_id)known->value;
}

const struct block_class *classifier_block(struct classifier *classifier, block_id id)
{
    struct block_class *class = &classifier->blocks[id];
    if (class->start)
        return class;
    struct recording *recording = classifier->recording;
    const struct trace_block *block = &recording->trace.blocks.items[id];
    struct trace_code code = trace_block_code(recording, id);
    uint64_t address = block->address, end;
    location_id location = class->start = classify(classifier, block->module, address, &end);
    class->first_stretch = (uint32_t)classifier->stretches.count;
    for (uint32_t i = 0; i < code.count; address += code.lengths[i++]) {
        if (i && address >= end)
            location = classify(classifier, block->module, address, &end);
        if (!i || vector_last(&classifier->stretches)->location != location)
            vector_push(&classifier->stretches, (struct stretch){location});
        vector_last(&classifier->stretches)->count++;
    }
    class->stretch_count = (uint32_t)classifier->stretches.count - class->first_stretch;
    struct owner owner = owner_of_block_start(recording, id);
    class->begins = owner.is_start ? owner.function : 0;
    class->ends_in =
        class->stretch_count > 1 ? owner_of_block_end(recording, id).function : owner.function;
    return class;
}

location_id classifier_frame(struct classifier *classifier, uint32_t frame)
{
    const struct block_class *class = classifier_block(classifier, frame_block(frame));
    if (frame_is_interruption(frame))
        return class->start;
    if (class->stretch_count)
        return classifier->stretches.items[class->first_stretch + class->stretch_count - 1]
            .location;
    struct trace_place place = frame_place(classifier->recording, frame);
    return classify(classifier, place.module, place.address, &(uint64_t){0});
}
