/* `diff --path`. */
#include "view/text/diff.h"

#include "analysis/function_names.h"
#include "analysis/source/own_code.h"
#include "analysis/source/source_cache.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <inttypes.h>
#include <string.h>

static const char *const side_names[] = {"old", "new"};

static frame_id innermost_frame(const struct subject *subject, location_id location)
{
    frame_id frame = lookup_location(subject->recording, location);
    return subject->filter->no_inline ? lookup_outermost(subject->recording, frame) : frame;
}

static frame_id frame_above(const struct subject *subject, frame_id frame)
{
    return subject->recording->frames.items[frame].inlined_into;
}

static void put_frame(struct json_writer *json, const char *key, struct recording *recording,
                      location_id location, frame_id id)
{
    const struct frame *frame = &recording->frames.items[id];
    const struct location *place = &recording->locations.items[location];
    json_begin_object(json, key);
    json_put_string(json, "function", function_name(recording, frame->function));
    json_put_bool(json, "inlined", frame->inlined_into);
    json_put_string(json, "file", recording_string(recording, frame->file));
    json_put_unsigned(json, "line", frame->line);
    json_put_string(json, "module", lookup_module_path(recording, place->module));
    if (place->kind != LOCATION_NAMED)
        json_put_address(json, "address", place->address);
    json_end_object(json);
}

/* The branch, then its callers. */
static location_id stack_location(const struct parting_side *side, size_t depth)
{
    return depth ? side->callers.items[depth - 1] : side->from;
}

static void put_side(struct json_writer *json, const struct subject *subject,
                     const struct parting_side *side)
{
    json_put_bool(json, "ended", !side->from);
    if (!side->from)
        return;
    json_put_unsigned(json, "instructions", side->instruction);
    json_put_bool(json, "taken", side->taken);
    put_frame(json, "from", subject->recording, side->from, innermost_frame(subject, side->from));
    if (side->to)
        put_frame(json, "to", subject->recording, side->to, innermost_frame(subject, side->to));
    json_begin_array(json, "stack");
    for (size_t depth = 0; depth <= side->callers.count; depth++) {
        location_id location = stack_location(side, depth);
        for (frame_id id = innermost_frame(subject, location); id; id = frame_above(subject, id))
            put_frame(json, NULL, subject->recording, location, id);
    }
    json_end_array(json);
}

static void put_parting(struct json_writer *json, const struct subject *const subjects[2],
                        const struct parting *parting)
{
    json_put_bool(json, "parted", parting->found);
    json_put_unsigned(json, "common_branches", parting->common);
    for (int side = OLD; side <= NEW && parting->found; side++) {
        json_begin_object(json, side_names[side]);
        put_side(json, subjects[side], &parting->sides[side]);
        json_end_object(json);
    }
}

static void print_frame(FILE *file, struct recording *recording, location_id location, frame_id id)
{
    const struct frame *frame = &recording->frames.items[id];
    const struct function *function = lookup_function(recording, id);
    const struct location *place = &recording->locations.items[location];
    text_print_visible(file, function_copy_label(recording, frame->function));
    if (frame->inlined_into)
        fputs(" (inlined)", file);
    else if (function_holds(function, place))
        fprintf(file, "+0x%" PRIx64, place->address - function->address);
    if (frame->file) {
        fputs("  ", file);
        text_print_visible(file, recording_string(recording, frame->file));
        fprintf(file, ":%u", frame->line);
    }
    putc('\n', file);
}

/* A place, and under it the text of its line if that can be trusted. */
static void print_place(FILE *file, const struct subject *subject, location_id location)
{
    struct recording *recording = subject->recording;
    frame_id id = innermost_frame(subject, location);
    print_frame(file, recording, location, id);
    struct frame frame = recording->frames.items[id];
    if (!frame.file || !frame.line)
        return;
    module_id module = recording->locations.items[location].module;
    struct source_evidence evidence = {.built_date = recording->modules.items[module].modified_date,
                                       .last_line = frame.line};
    struct source_cache *sources = source_cache_create(subject);
    const struct source_text *source =
        source_cache_get(sources, recording_string(recording, frame.file), evidence);
    const char *text = frame.line <= source->line_count ? source->lines[frame.line - 1] : NULL;
    if (text || (source->problem && own_code_has_module(recording, module))) {
        fputs(text ? "        | " : "        note: ", file);
        text_print_visible(file, text ? text + strspn(text, " ") : source->problem);
        putc('\n', file);
    }
    source_cache_destroy(sources);
}

static void print_side(FILE *file, const struct subject *subject, const struct parting_side *side)
{
    if (!side->from) {
        fputs("had ended\n", file);
        return;
    }
    if (side->conditional)
        fputs(side->taken ? "took the branch and " : "did not take the branch and ", file);
    fputs(side->to ? "went to " : "ended there\n", file);
    if (side->to)
        print_place(file, subject, side->to);
}

static void print_parting(const struct output *output, const struct subject *const subjects[2],
                          const struct parting *parting)
{
    FILE *file = output->file;
    int shown = parting->sides[NEW].from ? NEW : OLD;
    const struct parting_side *branch = &parting->sides[shown];
    fputs("  at ", file);
    print_place(file, subjects[shown], branch->from);
    for (int side = OLD; side <= NEW; side++) {
        fprintf(file, "  %s (", side_names[side]);
        text_print_visible(file, subjects[side]->name);
        fputs(") ", file);
        print_side(file, subjects[side], &parting->sides[side]);
    }
    fputs("  call stack:\n", file);
    for (size_t depth = 0; depth <= branch->callers.count; depth++) {
        location_id location = stack_location(branch, depth);
        for (frame_id id = innermost_frame(subjects[shown], location); id;
             id = frame_above(subjects[shown], id)) {
            fputs("    ", file);
            print_frame(file, subjects[shown]->recording, location, id);
        }
    }
}

void parting_print(const struct output *output, const struct subject *const subjects[2],
                   const char *start, const struct parting *first, const struct parting *own)
{
    output_begin(output);
    if (output->json) {
        struct json_writer json = {.output = output->file};
        json_begin_object(&json, NULL);
        diff_put_crashes(&json, subjects);
        json_put_string(&json, "start", start);
        put_parting(&json, subjects, first);
        json_begin_object(&json, "own_code");
        put_parting(&json, subjects, own ? own : first);
        json_end_object(&json);
        json_end_object(&json);
        return;
    }
    diff_print_crashes(output, subjects);
    AUTO_FREE char *title = string_format(
        first->found ? "The paths part after %s branch instructions from %s:"
                     : "The paths are the same, for all %s branch instructions from %s.",
        text_count(first->common).text, start);
    fputs(output_style(output, STYLE_HEADING), output->file);
    text_print_visible(output->file, title);
    fprintf(output->file, "%s\n", output_style(output, STYLE_PLAIN));
    if (first->found)
        print_parting(output, subjects, first);
    if (!own)
        return;
    fprintf(output->file, "\n%sThat is in a system library. In the program's own code they %s%s\n",
            output_style(output, STYLE_HEADING), own->found ? "part here:" : "never part.",
            output_style(output, STYLE_PLAIN));
    if (own->found)
        print_parting(output, subjects, own);
}
