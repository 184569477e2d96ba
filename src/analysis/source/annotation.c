#include "analysis/source/annotation.h"

#include "analysis/source/file_choice.h"
#include "analysis/source/module_code.h"
#include "analysis/source/own_code.h"
#include "base/memory.h"
#include "binary/source/origin.h"
#include "binary/source/source.h"
#include "binary/symbols/demangle.h"
#include "recording/model/lookup.h"
#include "recording/naming/source_digests.h"
#include <string.h>

struct annotator {
    const struct subject *subject;
    struct heat heat;
    u32_vector frames; /* by point of `heat`: its innermost frame */
    struct source_cache *sources;
    struct file_choice choice;
    struct line_counter counter;
};

static bool is_own_source(const struct recording *recording, module_id module, const char *path)
{
    return own_code_has_module(recording, module) && origin_is_own_source(path, NULL);
}

static bool is_chosen(struct annotator *annotator, module_id module, const char *path)
{
    if (!annotator->choice.patterns.count)
        return true;
    const struct subject *subject = annotator->subject;
    AUTO_FREE char *now = source_path_now(subject->sources, path);
    return file_choice_accepts(&annotator->choice, now,
                               is_own_source(subject->recording, module, path), true);
}

static void choose_files(struct annotator *annotator)
{
    const struct subject *subject = annotator->subject;
    const struct recording *recording = subject->recording;
    AUTO(map_deinit) struct map files = {0}; /* the string of a path -> its module */
    if (subject->sources->include.count || subject->sources->exclude.count)
        vector_for_each(frame, &recording->frames)
            map_at(&files, frame->file)->value = recording->functions.items[frame->function].module;
    map_remove(&files, 0);
    AUTO(vector_deinit) string_vector own = {0};
    map_for_each(file, &files) {
        const char *path = recording_string(recording, (string_id)file->key);
        if (is_own_source(recording, (module_id)file->value, path))
            vector_push(&own, source_path_now(subject->sources, path));
    }
    file_choice_init(&annotator->choice, subject->sources, &own);
    vector_for_each(path, &own)
        free((char *)*path);
    map_for_each(file, &files)
        is_chosen(annotator, (module_id)file->value,
                  recording_string(recording, (string_id)file->key));
}

struct error *annotator_create(const struct subject *subject, struct annotator **result)
{
    struct annotator *annotator = MEMORY_NEW(struct annotator);
    annotator->subject = subject;
    struct error *error = heat_collect(subject, &annotator->heat);
    if (error) {
        annotator_destroy(annotator);
        return error;
    }
    vector_for_each(point, &annotator->heat.points)
        vector_push(&annotator->frames,
                    lookup_address(subject->recording, point->module, point->address));
    annotator->sources = source_cache_create(subject);
    annotator->counter = (struct line_counter){subject, &annotator->heat};
    choose_files(annotator);
    *result = annotator;
    return NULL;
}

void annotator_destroy(struct annotator *annotator)
{
    if (!annotator)
        return;
    heat_deinit(&annotator->heat);
    vector_deinit(&annotator->frames);
    source_cache_destroy(annotator->sources);
    file_choice_deinit(&annotator->choice);
    line_counter_deinit(&annotator->counter);
    free(annotator);
}

struct error *annotator_check_patterns(const struct annotator *annotator)
{
    return file_choice_check(&annotator->choice);
}

const struct heat *annotator_heat(const struct annotator *annotator)
{
    return &annotator->heat;
}

struct source_cache *annotator_sources(struct annotator *annotator)
{
    return annotator->sources;
}

const struct source_text *annotator_source(struct annotator *annotator, module_id module,
                                           const char *path)
{
    struct source_evidence evidence = {
        .built_date = source_date_of(annotator->subject->recording, module, path)};
    AUTO(module_code_deinit) struct module_code code;
    module_code_init(&code, annotator->subject, module);
    /* Only the debug information has the compiler's own digest: find it by a frame of that file. */
    struct recording *recording = annotator->subject->recording;
    string_id wanted = recording_intern_string(recording, path);
    struct source_place place;
    vector_for_each(span, &recording->spans) {
        if (span->module != module || recording->frames.items[span->frame].file != wanted)
            continue;
        if (code.binary && binary_source_at(code.binary, span->start, &place) &&
            place.frames[0].file)
            evidence.md5 = place.frames[0].file->md5;
        break;
    }
    return source_cache_get(annotator->sources, path, evidence);
}

/* The function that a frame is of, or was inlined into. */
static function_id holder_of(struct recording *recording, frame_id frame)
{
    return lookup_canonical(recording,
                            recording->frames.items[lookup_outermost(recording, frame)].function);
}

/* The function whose machine code holds a point. */
static function_id owner_of(const struct annotator *annotator, size_t point)
{
    return holder_of(annotator->subject->recording, annotator->frames.items[point]);
}

static bool chain_has(struct recording *recording, frame_id frame, function_id function)
{
    for (; frame; frame = recording->frames.items[frame].inlined_into)
        if (lookup_canonical(recording, recording->frames.items[frame].function) == function)
            return true;
    return false;
}

static int compare_heat(const void *first, const void *second, void *counts)
{
    function_id a = *(const function_id *)first, b = *(const function_id *)second;
    int order = COMPARE(map_value(counts, b), map_value(counts, a));
    return order ? order : COMPARE(a, b);
}

void annotator_rank(struct annotator *annotator, function_id function, u32_vector *functions)
{
    struct recording *recording = annotator->subject->recording;
    function = lookup_canonical(recording, function);
    AUTO(map_deinit) struct map counts = {0};
    for (size_t i = 0; i < annotator->heat.points.count; i++)
        if (!function || chain_has(recording, annotator->frames.items[i], function))
            map_at(&counts, owner_of(annotator, i))->value += annotator->heat.points.items[i].count;
    vector_for_each(line, &annotator->heat.lines)
        if (!function || chain_has(recording, line->frame, function))
            map_at(&counts, holder_of(recording, line->frame))->value += line->count;
    size_t first = functions->count;
    map_for_each(entry, &counts)
        vector_push(functions, (function_id)entry->key);
    if (counts.count)
        qsort_r(functions->items + first, counts.count, sizeof(function_id), compare_heat, &counts);
}

typedef VECTOR(struct address_range) range_vector;

static int compare_ranges(const void *first, const void *second)
{
    return COMPARE(((const struct address_range *)first)->start,
                   ((const struct address_range *)second)->start);
}

/* Its symbols' ranges, and whatever else was seen under its name. Also sums its heat. */
static void find_ranges(struct annotator *annotator, struct annotation *annotation,
                        range_vector *ranges)
{
    struct recording *recording = annotator->subject->recording;
    for (function_id id = 1; id < recording->functions.count; id++) {
        const struct function *row = &recording->functions.items[id];
        if (row->address + row->size > row->address &&
            lookup_canonical(recording, id) == annotation->function)
            vector_push(ranges, (struct address_range){row->address, row->address + row->size});
    }
    for (size_t i = 0; i < annotator->heat.points.count; i++) {
        const struct heat_point *point = &annotator->heat.points.items[i];
        if (owner_of(annotator, i) != annotation->function)
            continue;
        annotation->count += point->count;
        annotation->in_callees += point->in_callees;
        if (point->length)
            vector_push(ranges,
                        (struct address_range){point->address, point->address + point->length});
    }
    vector_sort(ranges, compare_ranges);
    size_t kept = 0;
    vector_for_each(range, ranges) {
        if (kept && range->start <= ranges->items[kept - 1].end)
            ranges->items[kept - 1].end = MAX(ranges->items[kept - 1].end, range->end);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

static void add_disassembly(struct module_code *code, disassembly *lines, const uint8_t *bytes,
                            struct annotation *annotation)
{
    vector_for_each(line, lines) {
        const struct instruction *decoded = &line->instruction;
        bool branches = decoded->kind == INSTRUCTION_JUMP || decoded->kind == INSTRUCTION_CALL;
        struct annotated_instruction instruction = {
            .address = line->address,
            .length = decoded->length,
            .conditional = decoded->conditional && decoded->kind != INSTRUCTION_PLAIN,
            .text = TAKE(line->text),
            .target_address = branches && !decoded->indirect ? decoded->target : 0};
        memcpy(instruction.bytes, bytes, MIN(decoded->length, sizeof(instruction.bytes)));
        bytes += decoded->length;
        uint64_t named = instruction.target_address ? instruction.target_address : line->refers_to;
        instruction.target = named ? module_code_name(code, named) : NULL;
        vector_push(&annotation->instructions, instruction);
    }
}

static int compare_instructions(const void *first, const void *second)
{
    return COMPARE(((const struct annotated_instruction *)first)->address,
                   ((const struct annotated_instruction *)second)->address);
}

/* Heat where no code could be had gets a row of its own, so that none goes missing. */
static void spread_heat(const struct annotator *annotator, struct annotation *annotation)
{
    size_t decoded = annotation->instructions.count;
    size_t next = 0;
    for (size_t i = 0; i < annotator->heat.points.count; i++) {
        const struct heat_point *point = &annotator->heat.points.items[i];
        if (owner_of(annotator, i) != annotation->function)
            continue;
        struct annotated_instruction *all = annotation->instructions.items;
        while (next < decoded && all[next].address + all[next].length <= point->address)
            next++;
        struct annotated_instruction *instruction =
            next < decoded && all[next].address <= point->address
                ? &all[next]
                : vector_push(&annotation->instructions,
                              (struct annotated_instruction){.address = point->address,
                                                             .text = string_copy("(no code)")});
        instruction->count += point->count;
        instruction->taken += point->taken;
        instruction->in_callees += point->in_callees;
    }
    vector_sort(&annotation->instructions, compare_instructions);
    vector_for_each(instruction, &annotation->instructions)
        instruction->follows_gap =
            instruction > annotation->instructions.items &&
            instruction[-1].address + instruction[-1].length != instruction->address;
}

static const struct source_text *source_of(struct annotator *annotator, module_id module,
                                           const char *path, const uint8_t *md5, uint32_t line)
{
    const struct subject *subject = annotator->subject;
    if (!path || !*path || !line || !is_chosen(annotator, module, path))
        return NULL;
    struct source_evidence evidence = {md5, source_date_of(subject->recording, module, path), line};
    return source_cache_get(annotator->sources, path, evidence);
}

static bool place_by_binary(struct annotator *annotator, const struct module_code *code,
                            struct annotated_instruction *instruction)
{
    struct source_place place;
    if (!code->binary || !binary_source_at(code->binary, instruction->address, &place))
        return false;
    const struct source_frame *own = &place.frames[place.depth - 1];
    const struct source_frame *inner = annotator->subject->filter->no_inline ? own : place.frames;
    if (own->file)
        instruction->own_source =
            source_of(annotator, code->module, own->file->path, own->file->md5, own->line);
    if (inner->file)
        instruction->source =
            source_of(annotator, code->module, inner->file->path, inner->file->md5, inner->line);
    instruction->own_line = own->line;
    instruction->line = inner->line;
    if (inner != own && inner->function) {
        AUTO_FREE char *name = demangle_without_parameters(inner->function->name);
        instruction->inlined = recording_intern_string(annotator->subject->recording, name);
    }
    return true;
}

/* The recording has the lines of the addresses that it saw. */
static void place_by_recording(struct annotator *annotator, module_id module,
                               struct annotated_instruction *instruction)
{
    struct recording *recording = annotator->subject->recording;
    const struct span *span = lookup_span(recording, module, instruction->address);
    if (!span)
        return;
    struct frame own = recording->frames.items[lookup_outermost(recording, span->frame)];
    struct frame inner =
        annotator->subject->filter->no_inline ? own : recording->frames.items[span->frame];
    instruction->own_source =
        source_of(annotator, module, recording_string(recording, own.file), NULL, own.line);
    instruction->source =
        source_of(annotator, module, recording_string(recording, inner.file), NULL, inner.line);
    instruction->own_line = own.line;
    instruction->line = inner.line;
    if (inner.inlined_into)
        instruction->inlined = recording->functions.items[inner.function].name;
}

static int compare_lines(const void *first, const void *second)
{
    const struct annotated_line *a = first, *b = second;
    int order = a->source == b->source ? 0 : strcmp(a->source->path, b->source->path);
    return order ? order : COMPARE(a->line, b->line);
}

/* Where coverage has no count, as in the system's code, a line ran as often as its busiest
 * instruction; or without any of its own, as the first of those inlined into it. */
static void count_runs(struct annotator *annotator, struct annotation *annotation)
{
    AUTO(map_deinit) struct map busiest = {0};
    vector_for_each(instruction, &annotation->instructions) {
        struct map_entry *entry =
            map_at(&busiest, hash_pair((uintptr_t)instruction->source, instruction->line));
        entry->value = MAX(entry->value, instruction->count);
    }
    vector_for_each(instruction, &annotation->instructions) {
        const struct source_text *sources[] = {instruction->source, instruction->own_source};
        const uint32_t lines[] = {instruction->line, instruction->own_line};
        struct line_runs *runs[] = {&instruction->runs, &instruction->own_runs};
        for (size_t i = 0; i < COUNT_OF(sources); i++) {
            if (!sources[i] ||
                line_counter_find(&annotator->counter, sources[i], lines[i], runs[i]))
                continue;
            struct map_entry *entry = map_at(&busiest, hash_pair((uintptr_t)sources[i], lines[i]));
            entry->value = entry->value ?: instruction->count;
            *runs[i] = (struct line_runs){.known = true, .count = entry->value};
        }
    }
}

/* `rows` has the index + 1 of each line so far. */
static struct annotated_line *find_line(struct annotation *annotation, struct map *rows,
                                        const struct source_text *source, uint32_t line)
{
    struct map_entry *row = map_at(rows, hash_pair((uintptr_t)source, line));
    if (!row->value) {
        vector_push(&annotation->lines, (struct annotated_line){source, line});
        row->value = annotation->lines.count;
    }
    return &annotation->lines.items[row->value - 1];
}

static void sum_lines(struct annotation *annotation)
{
    AUTO(map_deinit) struct map rows = {0};
    vector_for_each(instruction, &annotation->instructions) {
        if (!instruction->own_source)
            continue;
        struct annotated_line *line =
            find_line(annotation, &rows, instruction->own_source, instruction->own_line);
        line->count += instruction->count;
        line->in_callees += instruction->in_callees;
        line->runs = instruction->own_runs;
    }
    vector_sort(&annotation->lines, compare_lines);
}

/* False if the function has no lines of that kind. */
static bool add_lines_without_addresses(struct annotator *annotator, struct annotation *annotation)
{
    struct recording *recording = annotator->subject->recording;
    AUTO(map_deinit) struct map rows = {0};
    vector_for_each(heated, &annotator->heat.lines) {
        if (holder_of(recording, heated->frame) != annotation->function)
            continue;
        annotation->count += heated->count;
        annotation->in_callees += heated->in_callees;
        const struct frame *frame =
            &recording->frames.items[lookup_outermost(recording, heated->frame)];
        const struct source_text *source =
            source_of(annotator, recording->functions.items[frame->function].module,
                      recording_string(recording, frame->file), NULL, frame->line);
        if (!source)
            continue;
        struct annotated_line *line = find_line(annotation, &rows, source, frame->line);
        line->count += heated->count;
        line->in_callees += heated->in_callees;
    }
    vector_sort(&annotation->lines, compare_lines);
    return annotation->count || annotation->in_callees;
}

void annotator_annotate(struct annotator *annotator, function_id function,
                        struct annotation *annotation)
{
    struct recording *recording = annotator->subject->recording;
    *annotation = (struct annotation){.function = lookup_canonical(recording, function)};
    if (add_lines_without_addresses(annotator, annotation))
        return;
    AUTO(vector_deinit) range_vector ranges = {0};
    find_ranges(annotator, annotation, &ranges);

    AUTO(module_code_deinit) struct module_code code;
    module_code_init(&code, annotator->subject, recording->functions.items[function].module);
    AUTO(disassembly_deinit) disassembly lines = {0};
    AUTO(buffer_deinit) struct buffer bytes = {0};
    vector_for_each(range, &ranges)
        module_code_disassemble(&code, &annotator->heat, *range, &lines, &bytes);
    add_disassembly(&code, &lines, bytes.bytes, annotation);
    spread_heat(annotator, annotation);
    vector_for_each(instruction, &annotation->instructions)
        if (!place_by_binary(annotator, &code, instruction))
            place_by_recording(annotator, code.module, instruction);
    if (annotator->heat.exact)
        count_runs(annotator, annotation);
    sum_lines(annotation);
    annotation->problem = TAKE(code.problem);
}

void annotation_deinit(struct annotation *annotation)
{
    vector_for_each(instruction, &annotation->instructions) {
        free(instruction->text);
        free(instruction->target);
    }
    vector_deinit(&annotation->instructions);
    vector_deinit(&annotation->lines);
    free(TAKE(annotation->problem));
}
