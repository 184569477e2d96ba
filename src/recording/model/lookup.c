#include "recording/model/lookup.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/function_identity.h"
#include <inttypes.h>
#include <string.h>

struct recording_lookup {
    VECTOR(struct span) spans;  /* a sorted copy */
    u32_vector location_frames; /* by location_id; 0 until it is looked up */
    struct function_index functions;
    struct lookup_slot labels;
    struct map latest_mapping;  /* process and module -> row of mappings */
    u32_vector earlier_mapping; /* by row: the one before it with that process and module */
};

static void lookup_destroy(struct recording_lookup *lookup)
{
    vector_deinit(&lookup->spans);
    vector_deinit(&lookup->location_frames);
    function_index_deinit(&lookup->functions);
    if (lookup->labels.destroy)
        lookup->labels.destroy(lookup->labels.data);
    map_deinit(&lookup->latest_mapping);
    vector_deinit(&lookup->earlier_mapping);
    free(lookup);
}

static struct recording_lookup *lookup_of(struct recording *recording)
{
    if (UNLIKELY(!recording->lookup)) {
        recording->lookup = MEMORY_NEW(struct recording_lookup);
        recording->destroy_lookup = lookup_destroy;
    }
    return recording->lookup;
}

static int compare_spans(const void *first, const void *second)
{
    const struct span *a = first, *b = second;
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->start, b->start);
}

/* Sorts the spans that are new, and merges them in from the back. */
static struct recording_lookup *with_sorted_spans(struct recording *recording)
{
    struct recording_lookup *lookup = lookup_of(recording);
    size_t old = lookup->spans.count;
    size_t added = recording->spans.count - old;
    if (LIKELY(!added))
        return lookup;
    AUTO_FREE struct span *batch =
        memory_copy(recording->spans.items + old, added * sizeof(*batch));
    qsort(batch, added, sizeof(*batch), compare_spans);
    vector_resize(&lookup->spans, old + added);
    for (struct span *spans = lookup->spans.items; added;) {
        size_t last = old + added - 1;
        bool from_old = old && compare_spans(&spans[old - 1], &batch[added - 1]) > 0;
        spans[last] = from_old ? spans[--old] : batch[--added];
    }
    lookup->location_frames.count = 0;
    return lookup;
}

const struct span *lookup_span(struct recording *recording, module_id module, uint64_t address)
{
    const struct recording_lookup *lookup = with_sorted_spans(recording);
    const struct span wanted = {.module = module, .start = address};
    size_t low = 0;
    for (size_t high = lookup->spans.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_spans(&lookup->spans.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct span *span = low ? &lookup->spans.items[low - 1] : NULL;
    return span && span->module == module && address - span->start < span->size ? span : NULL;
}

void lookup_forget_names(struct recording *recording, const struct map *modules)
{
    size_t kept = 0;
    vector_for_each(span, &recording->spans)
        if (!map_find(modules, span->module))
            recording->spans.items[kept++] = *span;
    recording->spans.count = kept;
    lookup_of(recording)->spans.count = 0;
    lookup_of(recording)->location_frames.count = 0;
}

frame_id lookup_address(struct recording *recording, module_id module, uint64_t address)
{
    const struct span *span = lookup_span(recording, module, address);
    if (span && span->frame)
        return span->frame;
    AUTO_FREE char *name = string_format("%s%s0x%" PRIx64, lookup_module_name(recording, module),
                                         module ? "+" : "", address);
    struct function function = {.name = recording_intern_string(recording, name),
                                .module = module,
                                .flags = FUNCTION_NO_SYMBOL,
                                .address = address};
    struct frame frame = {.function = recording_intern_function(recording, &function)};
    return recording_intern_frame(recording, &frame);
}

frame_id lookup_location(struct recording *recording, location_id location)
{
    u32_vector *frames = &with_sorted_spans(recording)->location_frames;
    if (location >= frames->count)
        vector_resize(frames, recording->locations.count);
    if (!frames->items[location]) {
        struct location row = recording->locations.items[location];
        frames->items[location] =
            row.kind == LOCATION_NAMED
                ? (frame_id)row.address
                : lookup_address(recording, row.module, location_instruction(&row));
    }
    return frames->items[location];
}

frame_id lookup_outermost(const struct recording *recording, frame_id frame)
{
    while (recording->frames.items[frame].inlined_into)
        frame = recording->frames.items[frame].inlined_into;
    return frame;
}

function_id lookup_canonical(struct recording *recording, function_id function)
{
    struct function_index *index = &lookup_of(recording)->functions;
    if (UNLIKELY(function >= index->canonical.count))
        function_index_update(index, recording);
    return index->canonical.items[function];
}

struct lookup_slot *lookup_label_slot(struct recording *recording)
{
    return &lookup_of(recording)->labels;
}

bool lookup_function_is(const struct recording *recording, const struct function *function,
                        const char *wanted)
{
    const char *name = recording_string(recording, function->name);
    const char *linkage_name = recording_string(recording, function->linkage_name);
    if (!strstr(name, wanted))
        return strcmp(linkage_name, wanted) == 0;
    AUTO_FREE char *bare = demangle_without_parameters(linkage_name);
    return strcmp(bare, wanted) == 0 ||
           (text_starts_with(name, wanted) &&
            function_stem(recording, function).length == strlen(wanted)) ||
           (text_starts_with(name, wanted) && strchr("(", name[strlen(wanted)]));
}

const char *lookup_module_name(const struct recording *recording, module_id module)
{
    return file_base_name(lookup_module_path(recording, module));
}

/* The mapping that lived at `time`, or failing that any that holds the address: a sample can be a
 * little earlier or later than the record of its mapping. */
static const struct mapping *search_mappings(const struct recording *recording, uint64_t key,
                                             uint64_t time, uint64_t address)
{
    const struct mapping *other = NULL;
    for (uint64_t row = map_value(&recording->lookup->latest_mapping, key); row;
         row = recording->lookup->earlier_mapping.items[row]) {
        const struct mapping *mapping = &recording->mappings.items[row];
        uint64_t runtime = address + mapping->bias;
        if (runtime < mapping->start || runtime > mapping->end)
            continue;
        if (mapping->start_time <= time && (!mapping->end_time || time < mapping->end_time))
            return mapping;
        other = mapping;
    }
    return other;
}

const struct mapping *lookup_mapping(struct recording *recording, process_id process, uint64_t time,
                                     module_id module, uint64_t address)
{
    struct recording_lookup *lookup = lookup_of(recording);
    while (lookup->earlier_mapping.count < recording->mappings.count) {
        size_t row = lookup->earlier_mapping.count;
        const struct mapping *mapping = &recording->mappings.items[row];
        struct map_entry *latest =
            map_at(&lookup->latest_mapping, map_key(mapping->process, mapping->module));
        vector_push(&lookup->earlier_mapping, (uint32_t)latest->value);
        latest->value = row;
    }
    const struct mapping *own = search_mappings(recording, map_key(process, module), time, address);
    return own ? own : search_mappings(recording, map_key(0, module), time, address);
}

uint64_t lookup_runtime_address(struct recording *recording, process_id process, uint64_t time,
                                const struct location *location)
{
    /* A JIT's code is never moved, and may lie in very many mappings. */
    if (recording->modules.items[location->module].kind == MODULE_ANONYMOUS)
        return location->address;
    const struct mapping *mapping =
        lookup_mapping(recording, process, time, location->module, location->address);
    return location->address + (mapping ? mapping->bias : 0);
}
