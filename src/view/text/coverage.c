#include "view/text/coverage.h"

#include "analysis/coverage/branch_text.h"
#include "base/memory.h"
#include "base/sorted.h"
#include "base/text.h"
#include "view/text/heading.h"
#include <inttypes.h>
#include <string.h>

enum {
    RATIO_WIDTH = 22
};

static void put_ratio(struct json_writer *json, const char *key, struct coverage_ratio ratio)
{
    json_begin_object(json, key);
    json_put_unsigned(json, "run", ratio.run);
    json_put_unsigned(json, "total", ratio.all);
    json_end_object(json);
}

static void put_totals(struct json_writer *json, const struct coverage_totals *totals)
{
    put_ratio(json, "lines", totals->lines);
    put_ratio(json, "functions", totals->functions);
    put_ratio(json, "branches", totals->branches);
}

static void put_file(struct json_writer *json, const struct covered_file *file)
{
    put_totals(json, &file->totals);
    json_begin_array(json, "line_counts");
    vector_for_each(line, &file->lines) {
        json_begin_object(json, NULL);
        json_put_unsigned(json, "line", line->line);
        json_put_unsigned(json, "count", line->count);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "function_counts");
    vector_for_each(function, &file->functions) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", function->name);
        json_put_unsigned(json, "line", function->line);
        json_put_unsigned(json, "calls", function->calls);
        put_ratio(json, "lines", function->totals.lines);
        put_ratio(json, "branches", function->totals.branches);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "branch_counts");
    vector_for_each(branch, &file->branches) {
        json_begin_object(json, NULL);
        json_put_unsigned(json, "line", branch->line);
        json_put_unsigned(json, "taken", branch->taken);
        json_put_unsigned(json, "not_taken", branch->not_taken);
        if (branch->sense != SENSE_UNKNOWN) {
            json_put_unsigned(json, "true", branch_true_count(branch));
            json_put_unsigned(json, "false", branch_false_count(branch));
        }
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "undecided_lines");
    vector_for_each(line, &file->undecided)
        json_put_unsigned(json, NULL, *line);
    json_end_array(json);
}

static void print_json(FILE *output, const struct subject *subject, const struct coverage *coverage)
{
    struct json_writer json = {.output = output};
    json_begin_object(&json, NULL);
    put_totals(&json, &coverage->totals);
    json_begin_array(&json, "files");
    vector_for_each(file, &coverage->files) {
        AUTO_FREE char *path = coverage_file_path(subject->sources, file);
        json_begin_object(&json, NULL);
        json_put_string(&json, "path", path);
        put_file(&json, file);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "modules");
    vector_for_each(module, &coverage->modules) {
        json_begin_object(&json, NULL);
        json_put_string(&json, "path", module->path);
        put_ratio(&json, "functions", module->functions);
        put_ratio(&json, "instructions", module->instructions);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "problems");
    vector_for_each(problem, &coverage->problems)
        json_put_string(&json, NULL, *problem);
    json_end_array(&json);
    json_end_object(&json);
}

/* Rounded so that only none is 0 and only all is 100. */
static double honest_percent(uint64_t part, uint64_t whole)
{
    const double step = 0.1;
    double percent = percent_of(part, whole);
    return part && part < whole ? MAX(step, MIN(percent, 100 - step)) : percent;
}

static void print_ratio(const struct output *output, struct coverage_ratio ratio)
{
    AUTO_FREE char *counts = string_format("%" PRIu64 "/%" PRIu64, ratio.run, ratio.all);
    enum style style = ratio.run == ratio.all ? STYLE_BETTER : STYLE_PLAIN;
    if (!ratio.all)
        fprintf(output->file, "%*s", RATIO_WIDTH, "- ");
    else
        fprintf(output->file, "%*s %s%5.1f%%%s ", RATIO_WIDTH - 8, counts,
                output_style(output, 2 * ratio.run < ratio.all ? STYLE_WORSE : style),
                honest_percent(ratio.run, ratio.all), output_style(output, STYLE_PLAIN));
}

static void print_row(const struct output *output, const struct coverage_totals *totals,
                      const char *name)
{
    print_ratio(output, totals->lines);
    print_ratio(output, totals->functions);
    print_ratio(output, totals->branches);
    putc(' ', output->file);
    text_print_visible(output->file, name);
    putc('\n', output->file);
}

static void print_files(const struct output *output, const struct subject *subject,
                        const struct coverage *coverage, bool functions)
{
    AUTO_FREE char *root = coverage_root(subject->sources, coverage);
    fprintf(output->file, "%s%*s%*s%*s file%s", output_style(output, STYLE_HEADING), RATIO_WIDTH,
            "lines ", RATIO_WIDTH, "functions ", RATIO_WIDTH, "branches ", *root ? " in " : "");
    text_print_visible(output->file, root);
    fprintf(output->file, "%s\n", output_style(output, STYLE_PLAIN));
    vector_for_each(file, &coverage->files) {
        AUTO_FREE char *path = coverage_file_path(subject->sources, file);
        print_row(output, &file->totals, path + strlen(root));
        for (size_t i = 0; functions && i < file->functions.count; i++) {
            const struct covered_function *function = &file->functions.items[i];
            AUTO_FREE char *name =
                string_format("  %s (line %u, %s call%s)", function->name, function->line,
                              text_count(function->calls).text, text_plural(function->calls));
            print_row(output, &function->totals, name);
        }
    }
    print_row(output, &coverage->totals, "total");
}

static void print_modules(const struct output *output, const struct coverage *coverage)
{
    fprintf(output->file, "%s%s%*s%*s module%s\n", coverage->files.count ? "\n" : "",
            output_style(output, STYLE_HEADING), RATIO_WIDTH, "functions ", RATIO_WIDTH,
            "instructions ", output_style(output, STYLE_PLAIN));
    vector_for_each(module, &coverage->modules) {
        print_ratio(output, module->functions);
        print_ratio(output, module->instructions);
        putc(' ', output->file);
        text_print_visible(output->file, module->path);
        putc('\n', output->file);
    }
}

static void print_branches(const struct output *output, const struct covered_branch *branches,
                           size_t count)
{
    AUTO_FREE char *text = branches_describe(branches, count);
    if (text)
        fprintf(output->file, "  %s[%s]%s",
                output_style(output, branches_all_ran(branches, count) ? STYLE_PLAIN : STYLE_WARM),
                text, output_style(output, STYLE_PLAIN));
}

static void print_line(const struct output *output, const struct covered_file *file,
                       const struct source_text *text, uint32_t number, size_t *position)
{
    const struct covered_line *line = covered_file_line(file, number);
    bool missed = line && !line->count;
    fprintf(output->file, "%s%13s %5u  ", missed ? output_style(output, STYLE_DIM) : "",
            missed                                    ? "#####"
            : line                                    ? text_count(line->count).text
            : covered_file_is_undecided(file, number) ? "?"
                                                      : "",
            number);
    text_print_visible(output->file, number - 1 < text->line_count ? text->lines[number - 1] : "");
    size_t count;
    const struct covered_branch *branches = coverage_line_branches(file, number, position, &count);
    print_branches(output, branches, count);
    fprintf(output->file, "%s\n", missed ? output_style(output, STYLE_PLAIN) : "");
}

/* The first line after `number` that has a count or a branch, or 0. */
static uint32_t next_counted(const struct covered_file *file, uint32_t number)
{
    size_t line = COUNT_AT_OR_BELOW(&file->lines, line, number);
    size_t branch = COUNT_AT_OR_BELOW(&file->branches, line, number);
    uint64_t next =
        MIN(line < file->lines.count ? file->lines.items[line].line : UINT64_MAX,
            branch < file->branches.count ? file->branches.items[branch].line : UINT64_MAX);
    return next > number && next <= UINT32_MAX ? (uint32_t)next : 0;
}

/* Without the text, the counts still stand against their line numbers. */
static void print_source(const struct output *output, const struct covered_file *file,
                         const struct source_text *text, bool whole)
{
    fputs(output_style(output, STYLE_HEADING), output->file);
    text_print_visible(output->file, text->path);
    fprintf(output->file, "%s\n", output_style(output, STYLE_PLAIN));
    if (text->problem)
        heading_print_note(output, text->problem);
    size_t position = 0;
    for (uint32_t number = 0;
         (number = whole && number < text->line_count ? number + 1 : next_counted(file, number));)
        print_line(output, file, text, number, &position);
    putc('\n', output->file);
}

static void print_notes(const struct output *output, const struct coverage *coverage,
                        struct coverage_layout layout)
{
    vector_for_each(problem, &coverage->problems)
        heading_print_note(output, *problem);
    AUTO_FREE char *undecided = coverage_describe_undecided(coverage);
    if (undecided)
        heading_print_note(output, undecided);
    if (!coverage->files.count)
        heading_print_note(output, layout.is_difference
                                       ? "nothing ran here that did not run in the other trace"
                                       : "no source lines are counted: build with -g, or choose "
                                         "sources with --include");
}

void coverage_print(const struct output *output, const struct subject *subject,
                    const struct coverage *coverage, struct coverage_layout layout)
{
    output_begin(output);
    if (output->json) {
        print_json(output->file, subject, coverage);
        return;
    }
    struct source_cache *sources = source_cache_create(subject);
    for (size_t i = 0; (layout.source || layout.is_difference) && i < coverage->files.count; i++) {
        const struct covered_file *file = &coverage->files.items[i];
        print_source(output, file, source_cache_get(sources, file->path, file->evidence),
                     layout.source);
    }
    source_cache_destroy(sources);
    if (coverage->files.count)
        print_files(output, subject, coverage, layout.functions);
    if (coverage->modules.count)
        print_modules(output, coverage);
    print_notes(output, coverage, layout);
}
