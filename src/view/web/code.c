#include "view/web/code.h"

#include "analysis/coverage/branch_text.h"
#include "analysis/coverage/coverage.h"
#include "analysis/source/line_runs.h"
#include "base/memory.h"
#include "recording/model/lookup.h"
#include "view/code_links.h"
#include <inttypes.h>
#include <string.h>

/* A page must stay small enough to attach to a bug report. It says what was left out. */
enum {
    LISTING_LIMIT = 400,
    INSTRUCTION_LIMIT = 100000,
    TEXT_LIMIT = 24 << 20
};

static void put_instruction(struct json_writer *json, struct cataloguer *cataloguer,
                            const struct annotation *annotation,
                            const struct annotated_instruction *instruction)
{
    struct catalog *catalog = cataloguer->catalog;
    AUTO_FREE char *address = string_format("%" PRIx64, instruction->address);
    AUTO_FREE char *text = instruction->target
                               ? string_format("%s <%s>", instruction->text, instruction->target)
                               : string_copy(instruction->text);
    json_begin_object(json, NULL);
    json_put_string(json, "address", address);
    json_put_visible(json, "text", text);
    if (instruction->source || instruction->own_source) {
        json_begin_array(json, "places");
        json_put_unsigned(json, NULL, catalog_source(catalog, instruction->source));
        json_put_unsigned(json, NULL, instruction->line);
        json_put_unsigned(json, NULL, catalog_source(catalog, instruction->own_source));
        json_put_unsigned(json, NULL, instruction->own_line);
        json_end_array(json);
    }
    function_id callee = code_callee(cataloguer->recording, annotation, instruction);
    if (callee)
        json_put_unsigned(json, "callee", cataloguer_function(cataloguer, callee));
    if (annotator_heat(cataloguer->annotator)->exact) {
        json_put_unsigned(json, "runs", instruction->count);
        if (instruction->conditional)
            json_put_unsigned(json, "taken", instruction->taken);
    }
    json_end_object(json);
}

/* `first` is the number of the listing's first instruction. */
static void number_instructions(struct columns *columns, const struct annotation *annotation,
                                uint32_t first)
{
    const struct recording *recording = columns->cataloguer->recording;
    module_id module = recording->functions.items[annotation->function].module;
    for (size_t number = 1; number < columns->locations.ids.count; number++) {
        const struct location *location =
            &recording->locations.items[columns->locations.ids.items[number]];
        if (location->module != module || location->kind == LOCATION_NAMED)
            continue;
        size_t place =
            code_find_address(annotation, location->address - (location->kind == LOCATION_RETURN));
        if (place != SIZE_MAX)
            columns->instructions.items[number] = first + (uint32_t)place;
    }
}

void code_put_listings(struct json_writer *json, struct columns *columns)
{
    struct cataloguer *cataloguer = columns->cataloguer;
    AUTO(vector_deinit) u32_vector functions = {0};
    annotator_rank(cataloguer->annotator, 0, &functions);
    json_begin_array(json, "listings");
    uint32_t next = 1;
    for (size_t i = 0; i < MIN(functions.count, LISTING_LIMIT) && next < INSTRUCTION_LIMIT; i++) {
        AUTO(annotation_deinit) struct annotation annotation = {0};
        annotator_annotate(cataloguer->annotator, functions.items[i], &annotation);
        if (annotation.lines.count && !annotation.instructions.count)
            continue;
        json_begin_object(json, NULL);
        json_put_unsigned(json, "function", cataloguer_function(cataloguer, annotation.function));
        json_put_unsigned(json, "first", next);
        if (annotation.problem)
            json_put_visible(json, "problem", annotation.problem);
        json_begin_array(json, "instructions");
        vector_for_each(instruction, &annotation.instructions)
            put_instruction(json, cataloguer, &annotation, instruction);
        json_end_array(json);
        json_end_object(json);
        number_instructions(columns, &annotation, next);
        next += (uint32_t)annotation.instructions.count;
    }
    json_end_array(json);
}

static void put_pair(struct json_writer *json, const char *key, uint64_t first, uint64_t second)
{
    json_begin_array(json, key);
    json_put_unsigned(json, NULL, first);
    json_put_unsigned(json, NULL, second);
    json_end_array(json);
}

static void put_coverage(struct json_writer *json, const struct covered_file *file)
{
    json_begin_object(json, "coverage");
    put_pair(json, "lines", file->totals.lines.run, file->totals.lines.all);
    put_pair(json, "functions", file->totals.functions.run, file->totals.functions.all);
    put_pair(json, "branches", file->totals.branches.run, file->totals.branches.all);
    json_end_object(json);

    json_begin_array(json, "runs");
    vector_for_each(line, &file->lines) {
        struct line_runs runs = line_runs_of(file, line->line);
        AUTO_FREE char *branches = branches_describe(runs.branches, runs.branch_count);
        json_begin_array(json, NULL);
        json_put_unsigned(json, NULL, line->line);
        json_put_unsigned(json, NULL, line->count);
        if (branches) {
            json_put_string(json, NULL, branches);
            json_put_bool(json, NULL, branches_all_ran(runs.branches, runs.branch_count));
        }
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "undecided");
    vector_for_each(line, &file->undecided)
        json_put_unsigned(json, NULL, *line);
    json_end_array(json);
}

static void put_modules(struct json_writer *json, const struct coverage *coverage)
{
    json_begin_array(json, "coveredModules");
    vector_for_each(module, &coverage->modules) {
        json_begin_object(json, NULL);
        json_put_visible(json, "path", module->path);
        put_pair(json, "functions", module->functions.run, module->functions.all);
        put_pair(json, "instructions", module->instructions.run, module->instructions.all);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "coverageProblems");
    vector_for_each(problem, &coverage->problems)
        json_put_visible(json, NULL, *problem);
    AUTO_FREE char *undecided = coverage_describe_undecided(coverage);
    if (undecided)
        json_put_visible(json, NULL, undecided);
    json_end_array(json);
}

/* `room` is how many more bytes of text the page may take. */
static void put_text(struct json_writer *json, const struct source_text *source, size_t *room)
{
    size_t size = 0;
    for (size_t line = 0; line < source->line_count; line++)
        size += strlen(source->lines[line]) + 1;
    const char *problem = size > *room ? "left out, to keep the report small" : source->problem;
    if (problem)
        json_put_visible(json, "problem", problem);
    if (!size || size > *room)
        return;
    *room -= size;
    json_begin_array(json, "text");
    for (size_t line = 0; line < source->line_count; line++)
        json_put_visible(json, NULL, source->lines[line]);
    json_end_array(json);
}

struct error *code_put_files(struct json_writer *json, const struct subject *subject,
                             struct cataloguer *cataloguer, bool with_text)
{
    struct catalog *catalog = cataloguer->catalog;
    AUTO(coverage_deinit) struct coverage coverage = {0};
    if (subject->recording->info.mode == MODE_TRACE)
        TRY(coverage_compute(&subject, 1, false, &coverage));
    put_modules(json, &coverage);
    AUTO(map_deinit) struct map covered = {0}; /* by the number of a file */
    vector_for_each(file, &coverage.files) {
        const struct source_text *source =
            source_cache_get(annotator_sources(cataloguer->annotator), file->path, file->evidence);
        map_at(&covered, catalog_source(catalog, source))->pointer = file;
    }

    size_t room = TEXT_LIMIT;
    json_begin_array(json, "files");
    for (size_t number = 0; number < catalog->files.strings.count; number++) {
        json_begin_object(json, NULL);
        json_put_visible(json, "path", catalog->files.strings.items[number]);
        if (number && with_text)
            put_text(json, map_pointer(&catalog->sources, number), &room);
        else if (number)
            json_put_string(json, "problem", "source text was left out");
        if (map_find(&covered, number))
            put_coverage(json, map_pointer(&covered, number));
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}
