#include "view/text/annotation.h"

#include "analysis/coverage/branch_text.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"
#include <inttypes.h>
#include <string.h>

enum {
    FOLD_CONTEXT = 6,   /* instructions shown on each side of one with heat */
    SHORTEST_FOLD = 24, /* instructions */
    SOURCE_GAP = 40,    /* lines without code that are still shown between two that have some */
};

struct printer {
    const struct output *output;
    const struct recording *recording;
    const struct annotation *annotation;
    bool exact;
    int count_width;
    struct map line_heat; /* by line_key() of the innermost line */
};

static uint64_t line_key(const struct annotated_instruction *instruction)
{
    return hash_pair((uintptr_t)instruction->source, instruction->line);
}

/* Begins a row, coloured by its heat. In a trace, a source line has `runs` beside its share. */
static void print_heat(const struct printer *printer, uint64_t heat, const struct line_runs *runs,
                       enum style cold)
{
    double share = percent_of(heat, printer->annotation->count);
    enum style style = style_of_percent(share);
    FILE *file = printer->output->file;
    fputs(output_style(printer->output, style == STYLE_PLAIN ? cold : style), file);
    if (heat)
        fprintf(file, "%6.2f%%", share);
    uint64_t count = runs && printer->exact ? runs->count : heat;
    bool is_shown = runs && printer->exact ? runs->known && (count || heat) : heat;
    fprintf(file, "%*s%*s  ", heat ? 1 : 8, "", printer->count_width,
            is_shown                  ? text_count(count).text
            : runs && runs->undecided ? "?"
                                      : "");
}

static void end_row(const struct printer *printer, uint64_t in_callees)
{
    if (in_callees)
        fprintf(printer->output->file, "  [%s in callees]", text_count(in_callees).text);
    fprintf(printer->output->file, "%s\n", output_style(printer->output, STYLE_PLAIN));
}

static const char *line_text(const struct source_text *source, uint64_t line)
{
    return line && line <= source->line_count ? source->lines[line - 1] : "";
}

static void print_source_row(const struct printer *printer,
                             const struct annotated_instruction *instruction)
{
    FILE *file = printer->output->file;
    uint64_t heat = map_value(&printer->line_heat, line_key(instruction));
    print_heat(printer, heat, &instruction->runs, STYLE_HEADING);
    text_print_visible(file, file_base_name(instruction->source->path));
    const char *text = line_text(instruction->source, instruction->line);
    fprintf(file, ":%u%s", instruction->line, *text ? "  " : "");
    text_print_visible(file, text + strspn(text, " "));
    if (instruction->inlined) {
        fputs("  (in ", file);
        text_print_visible(file, recording_string(printer->recording, instruction->inlined));
        fputs(", inlined)", file);
    }
    end_row(printer, 0);
}

static void print_instruction(const struct printer *printer,
                              const struct annotated_instruction *instruction)
{
    FILE *file = printer->output->file;
    bool never_ran = printer->exact && !instruction->count;
    print_heat(printer, instruction->count, NULL, never_ran ? STYLE_DIM : STYLE_PLAIN);
    fprintf(file, "  %8" PRIx64 ":  ", instruction->address);
    text_print_visible(file, instruction->text);
    if (instruction->target) {
        fputs(" <", file);
        text_print_visible(file, instruction->target);
        putc('>', file);
    }
    if (printer->exact && instruction->conditional && instruction->count)
        fprintf(file, "  [taken %.1f%%]", percent_of(instruction->taken, instruction->count));
    end_row(printer, instruction->in_callees);
}

/* How many instructions from `first` on are to be left out. */
static size_t fold_at(const struct annotation *annotation, size_t first, size_t since_heat)
{
    const struct annotated_instruction *all = annotation->instructions.items;
    if (since_heat != FOLD_CONTEXT && first)
        return 0;
    size_t end = first;
    while (end < annotation->instructions.count && !all[end].count && !all[end].in_callees)
        end++;
    size_t context = end < annotation->instructions.count ? FOLD_CONTEXT : 0;
    return end - first >= SHORTEST_FOLD + context ? end - first - context : 0;
}

static void print_instructions(struct printer *printer, bool fold)
{
    const struct annotation *annotation = printer->annotation;
    vector_for_each(instruction, &annotation->instructions)
        map_at(&printer->line_heat, line_key(instruction))->value += instruction->count;
    const struct annotated_instruction *previous = NULL;
    size_t since_heat = 0;
    for (size_t i = 0; i < annotation->instructions.count; i++) {
        const struct annotated_instruction *instruction = &annotation->instructions.items[i];
        size_t folded = fold ? fold_at(annotation, i, since_heat) : 0;
        if (folded || instruction->follows_gap) {
            print_heat(printer, 0, NULL, STYLE_DIM);
            fputs("  ...", printer->output->file);
            if (folded)
                fprintf(printer->output->file, " %s instructions %s", text_count(folded).text,
                        printer->exact ? "that never ran" : "without samples");
            end_row(printer, 0);
            previous = NULL;
        }
        since_heat =
            instruction->count || instruction->in_callees ? 0 : since_heat + MAX(folded, 1);
        if (folded) {
            i += folded - 1;
            continue;
        }
        if (instruction->source && (!previous || line_key(previous) != line_key(instruction)))
            print_source_row(printer, instruction);
        print_instruction(printer, instruction);
        previous = instruction;
    }
    map_deinit(&printer->line_heat);
}

static void print_line(const struct printer *printer, const struct annotated_line *line)
{
    FILE *file = printer->output->file;
    bool never_ran = line->runs.known && !line->runs.count;
    print_heat(printer, line->count, &line->runs, never_ran ? STYLE_DIM : STYLE_PLAIN);
    fprintf(file, "%5u  ", line->line);
    text_print_visible(file, line_text(line->source, line->line));
    AUTO_FREE char *branches = branches_describe(line->runs.branches, line->runs.branch_count);
    if (branches)
        fprintf(file, "  [%s]", branches);
    end_row(printer, line->in_callees);
}

static void print_lines(const struct printer *printer)
{
    const struct annotated_line *previous = NULL;
    vector_for_each(line, &printer->annotation->lines) {
        if (!previous || previous->source != line->source) {
            print_heat(printer, 0, NULL, STYLE_HEADING);
            text_print_visible(printer->output->file, line->source->path);
            end_row(printer, 0);
        } else if (line->line - previous->line <= SOURCE_GAP && line->source->line_count) {
            for (uint32_t number = previous->line + 1; number < line->line; number++)
                print_line(printer, &(struct annotated_line){line->source, number});
        }
        print_line(printer, line);
        previous = line;
    }
}

/* Sources that are simply not on this machine, as a system library's, share one note. */
static void print_problems(const struct output *output, const struct annotation *annotation)
{
    if (annotation->problem)
        heading_print_note(output, annotation->problem);
    AUTO(map_deinit) struct map told = {0};
    const struct source_text *first_missing = NULL;
    size_t missing = 0;
    AUTO(vector_deinit) VECTOR(const struct source_text *) sources = {0};
    vector_for_each(line, &annotation->lines)
        vector_push(&sources, line->source);
    vector_for_each(instruction, &annotation->instructions)
        vector_push(&sources, instruction->source);
    vector_for_each(next, &sources) {
        const struct source_text *source = *next;
        if (!source || !source->problem || map_at(&told, (uintptr_t)source)->value++)
            continue;
        if (!source->missing)
            heading_print_note(output, source->problem);
        else if (!missing++)
            first_missing = source;
    }
    if (!first_missing)
        return;
    AUTO(buffer_deinit) struct buffer note = {0};
    buffer_append_string(&note, first_missing->problem);
    if (missing > 1)
        buffer_printf(&note, ", like %zu more", missing - 1);
    buffer_append_string(&note, "; --source-map OLD=NEW says where sources are");
    heading_print_note(output, buffer_string(&note));
}

void annotation_print(const struct output *output, const struct recording *recording,
                      const struct heat *heat, const struct annotation *annotation,
                      struct annotation_layout layout)
{
    const char *counted = heat->exact ? "runs" : recording_unit(recording);
    struct printer printer = {
        output, recording, annotation, heat->exact,
        (int)MAX(strlen(text_count(annotation->count).text), strlen(counted))};
    const struct function *function = &recording->functions.items[annotation->function];
    AUTO_FREE char *title = string_format(
        "%s  (%s)  %s %s, %.2f%% of all", recording_string(recording, function->name),
        lookup_module_name(recording, function->module), text_count(annotation->count).text,
        recording_unit(recording), percent_of(annotation->count, heat->total));
    fputs(output_style(output, STYLE_HEADING), output->file);
    text_print_visible(output->file, title);
    end_row(&printer, annotation->in_callees);
    print_problems(output, annotation);
    if (layout.source_only && !annotation->lines.count)
        heading_print_note(output, "it has no source lines, so here are its instructions");
    fprintf(output->file, "%s  share %*s", output_style(output, STYLE_DIM), printer.count_width,
            counted);
    end_row(&printer, 0);
    if ((layout.source_only || !annotation->instructions.count) && annotation->lines.count)
        print_lines(&printer);
    else
        print_instructions(&printer, layout.fold);
    putc('\n', output->file);
}
