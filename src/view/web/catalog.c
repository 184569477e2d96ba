#include "view/web/catalog.h"

#include "analysis/function_names.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <string.h>

uint32_t string_set_add(struct string_set *set, const char *string)
{
    uint64_t hash = hash_bytes(string, strlen(string));
    struct hash_probe probe = hash_index_probe(&set->index, hash);
    while (hash_probe_next(&probe)) {
        if (strcmp(set->strings.items[probe.row], string) == 0)
            return probe.row;
    }
    hash_index_add(&set->index, hash, (uint32_t)set->strings.count);
    vector_push(&set->strings, string);
    return (uint32_t)set->strings.count - 1;
}

static void string_set_deinit(struct string_set *set)
{
    vector_deinit(&set->strings);
    hash_index_deinit(&set->index);
}

void catalog_init(struct catalog *catalog)
{
    *catalog = (struct catalog){0};
    string_set_add(&catalog->modules, "");
    string_set_add(&catalog->files, "");
    string_set_add(&catalog->causes, "");
    vector_push(&catalog->functions, (struct catalog_function){"", ""});
}

void catalog_deinit(struct catalog *catalog)
{
    string_set_deinit(&catalog->modules);
    string_set_deinit(&catalog->files);
    string_set_deinit(&catalog->causes);
    map_deinit(&catalog->kernel_modules);
    map_deinit(&catalog->sources);
    vector_deinit(&catalog->functions);
}

void cataloguer_deinit(struct cataloguer *cataloguer)
{
    map_deinit(&cataloguer->functions);
    map_deinit(&cataloguer->files);
    vector_deinit(&cataloguer->matches);
}

uint32_t catalog_source(struct catalog *catalog, const struct source_text *source)
{
    if (!source)
        return 0;
    uint32_t number = string_set_add(&catalog->files, source->path);
    map_at(&catalog->sources, number)->pointer = (void *)source;
    return number;
}

uint32_t cataloguer_file(struct cataloguer *cataloguer, function_id function, string_id path)
{
    const struct recording *recording = cataloguer->recording;
    if (!path || !cataloguer->annotator)
        return 0;
    struct map_entry *known = map_at(&cataloguer->files, path);
    if (!known->value)
        known->value = catalog_source(cataloguer->catalog,
                                      annotator_source(cataloguer->annotator,
                                                       recording->functions.items[function].module,
                                                       recording_string(recording, path)));
    return (uint32_t)known->value;
}

static uint32_t add_function(struct cataloguer *cataloguer, function_id function)
{
    struct catalog *catalog = cataloguer->catalog;
    struct recording *recording = cataloguer->recording;
    const struct function *row = &recording->functions.items[function];
    uint32_t module = string_set_add(&catalog->modules, module_label(recording, row->module));
    if (recording->modules.items[row->module].kind == MODULE_KERNEL)
        map_at(&catalog->kernel_modules, module);
    vector_push(&catalog->functions, (struct catalog_function){
                                         .name = function_label(recording, function),
                                         .full_name = function_full_label(recording, function),
                                         .module = module,
                                         .file = cataloguer_file(cataloguer, function, row->file),
                                         .line = row->line,
                                         .marker = row->flags & FUNCTION_MARKER,
                                     });
    return (uint32_t)catalog->functions.count - 1;
}

uint32_t cataloguer_function(struct cataloguer *cataloguer, function_id function)
{
    if (!function)
        return 0;
    function = lookup_canonical(cataloguer->recording, function);
    if (function < cataloguer->matches.count && cataloguer->matches.items[function]) {
        function = cataloguer->matches.items[function];
        cataloguer = cataloguer->newer;
    }
    struct map_entry *known = map_at(&cataloguer->functions, function);
    if (!known->value)
        known->value = add_function(cataloguer, function);
    return (uint32_t)known->value;
}

void catalog_put(struct json_writer *json, const struct catalog *catalog)
{
    json_begin_array(json, "modules");
    for (size_t module = 0; module < catalog->modules.strings.count; module++) {
        json_begin_object(json, NULL);
        json_put_visible(json, "name", catalog->modules.strings.items[module]);
        json_put_bool(json, "kernel", map_find(&catalog->kernel_modules, module));
        json_end_object(json);
    }
    json_end_array(json);

    json_begin_array(json, "functions");
    vector_for_each(function, &catalog->functions) {
        json_begin_object(json, NULL);
        json_put_visible(json, "name", function->name);
        if (strcmp(function->name, function->full_name) != 0)
            json_put_visible(json, "fullName", function->full_name);
        json_put_unsigned(json, "module", function->module);
        json_put_unsigned(json, "file", function->file);
        json_put_unsigned(json, "line", function->line);
        if (function->marker)
            json_put_bool(json, "marker", true);
        json_end_object(json);
    }
    json_end_array(json);

    json_begin_array(json, "causes");
    vector_for_each(cause, &catalog->causes.strings)
        json_put_visible(json, NULL, *cause);
    json_end_array(json);
}
