#include "analysis/coverage/traced_binaries.h"

#include "binary/source/source.h"
#include "recording/model/lookup.h"
#include "recording/naming/module_binary.h"
#include <string.h>

static bool is_same(const struct traced_binary *traced, const struct recording *recording,
                    module_id module)
{
    const struct recording *first = traced->subject->recording;
    const struct module *a = &first->modules.items[traced->module];
    const struct module *b = &recording->modules.items[module];
    if (a->build_id || b->build_id)
        return strcmp(recording_string(first, a->build_id),
                      recording_string(recording, b->build_id)) == 0;
    return a->file_size == b->file_size && a->modified_date == b->modified_date &&
           strcmp(traced->path, lookup_module_path(recording, module)) == 0;
}

static struct traced_binary *find_or_add(traced_binary_vector *binaries,
                                         const struct subject *subject, module_id module)
{
    vector_for_each(traced, binaries)
        if (is_same(traced, subject->recording, module))
            return traced;
    return vector_push(binaries,
                       (struct traced_binary){subject, module,
                                              lookup_module_path(subject->recording, module),
                                              module_origin(subject->recording, module)});
}

static void take_kept_map(struct traced_binary *traced, const struct recording *recording,
                          module_id module)
{
    vector_for_each(kept, &recording->code_maps) {
        if (kept->module != module || traced->has_map)
            continue;
        const struct blob *bytes = &recording->strings.items[kept->map];
        traced->has_map = code_map_unpack(bytes->bytes, bytes->size, &traced->mapped.map);
        if (!traced->has_map)
            code_map_deinit(&traced->mapped.map);
    }
}

void traced_binaries_add(traced_binary_vector *binaries, const struct subject *subject,
                         const struct heat *heat)
{
    const struct recording *recording = subject->recording;
    for (module_id module = 1; module < recording->modules.count; module++) {
        if (recording->modules.items[module].kind != MODULE_FILE ||
            lookup_module_path(recording, module)[0] == '[')
            continue;
        struct traced_binary *traced = find_or_add(binaries, subject, module);
        take_kept_map(traced, recording, module);
        struct heat_range points = heat_between(heat, module, 0, UINT64_MAX);
        bool had_points = traced->mapped.heat.points.count;
        for (size_t i = 0; i < points.count; i++)
            vector_push(&traced->mapped.heat.points, points.items[i])->module = 0;
        if (had_points)
            heat_merge_points(&traced->mapped.heat);
    }
}

void traced_binaries_deinit(traced_binary_vector *binaries)
{
    vector_for_each(traced, binaries) {
        code_map_deinit(&traced->mapped.map);
        heat_deinit(&traced->mapped.heat);
        vector_deinit(&traced->mapped.files);
    }
    vector_deinit(binaries);
}

struct error *traced_binary_open(const struct traced_binary *traced, struct binary **binary)
{
    const struct subject *subject = traced->subject;
    TRY(module_open_binary(subject->recording, subject->binaries, traced->module, binary));
    return binary_has_code(*binary)
               ? NULL
               : error_create("only the debug file of %s is here", traced->path);
}

struct error *traced_binary_read_map(struct traced_binary *traced, foreign_file_test *wants,
                                     void *context)
{
    struct binary *binary;
    TRY(traced_binary_open(traced, &binary));
    if (!map_builder_can_read(binary))
        return NULL;
    bool own = traced->origin == ORIGIN_OWN ||
               (traced->origin == ORIGIN_INSTALLED && binary_unit_count(binary));
    code_map_deinit(&traced->mapped.map);
    map_builder_read(binary, own, wants, context, &traced->mapped.map);
    /* A copy of the file has another date. */
    uint64_t recorded = traced->subject->recording->modules.items[traced->module].modified_date;
    traced->mapped.map.summary.items->built_date = recorded ?: binary_info(binary)->modified_date;
    traced->has_map = true;
    return NULL;
}
