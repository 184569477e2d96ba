/*
 * LCOV's tracefile, as genhtml and most coverage services read it. lcov 2 refuses one that it finds
 * inconsistent: a function must start on a counted line, and ran if and only if one of its lines
 * did.
 */
#include "base/sorted.h"
#include "base/text.h"
#include "formats/coverage/request.h"
#include <inttypes.h>
#include <string.h>

/* Functions that begin on one line, such as a template's instances, are one to lcov. */
static bool any_was_called(const struct covered_file *file, uint32_t line)
{
    for (size_t i = COUNT_AT_OR_BELOW(&file->functions, line, line);
         i-- && file->functions.items[i].line == line;)
        if (file->functions.items[i].calls)
            return true;
    return false;
}

/* The first of its lines that ran if it did, and did not if it did not. NULL if there is none, as
 * for a lambda that shares its only line with other code. */
static const struct covered_line *first_line_of(const struct covered_file *file,
                                                const struct covered_function *function)
{
    bool called = any_was_called(file, function->line);
    for (size_t i = COUNT_AT_OR_BELOW(&file->lines, line, function->line - 1);
         i < file->lines.count && file->lines.items[i].line <= function->last_line; i++)
        if ((file->lines.items[i].count > 0) == called)
            return &file->lines.items[i];
    return NULL;
}

/* lcov takes a function to reach to the next one. For one that never ran, this gives the last line
 * before any in that stretch that did; or 0 if none did. */
static uint32_t early_end_of(const struct covered_file *file, const struct covered_line *line)
{
    uint32_t end = UINT32_MAX;
    for (size_t i = COUNT_AT_OR_BELOW(&file->functions, line, line->line);
         i < file->functions.count && end == UINT32_MAX; i++) {
        const struct covered_line *next = first_line_of(file, &file->functions.items[i]);
        end = next ? next->line : end;
    }
    for (line++; line < file->lines.items + file->lines.count && line->line < end; line++)
        if (line->count)
            return line[-1].line;
    return 0;
}

/* Readers know a function by its name alone, so one that shares its name has its line added. */
static void write_name(FILE *output, const struct covered_function *function, bool is_shared)
{
    text_print_visible(output, function->linkage_name);
    if (is_shared)
        fprintf(output, ":%u", function->line);
    putc('\n', output);
}

static uint64_t name_key(const struct covered_function *function)
{
    return hash_bytes(function->linkage_name, strlen(function->linkage_name));
}

static void write_functions(FILE *output, const struct covered_file *file)
{
    AUTO(map_deinit) struct map names = {0};
    vector_for_each(function, &file->functions)
        map_at(&names, name_key(function))->value++;
    struct coverage_ratio functions = {0};
    vector_for_each(function, &file->functions) {
        const struct covered_line *first = first_line_of(file, function);
        if (!first)
            continue;
        functions.all++;
        functions.run += function->calls > 0;
        bool is_shared = map_value(&names, name_key(function)) > 1;
        uint32_t end = first->count ? 0 : early_end_of(file, first);
        fprintf(output, end ? "FN:%u,%u," : "FN:%u,", first->line, end);
        write_name(output, function, is_shared);
        /* lcov 1 takes the end for the name, and would count an FNDA as one function more. */
        if (end)
            continue;
        fprintf(output, "FNDA:%" PRIu64 ",", function->calls);
        write_name(output, function, is_shared);
    }
    fprintf(output, "FNF:%" PRIu64 "\nFNH:%" PRIu64 "\n", functions.all, functions.run);
}

static void write_branches(FILE *output, const struct covered_file *file)
{
    unsigned block = 0;
    vector_for_each(branch, &file->branches) {
        block = branch > file->branches.items && branch[-1].line == branch->line ? block + 1 : 0;
        const uint64_t ways[] = {branch->not_taken, branch->taken};
        for (unsigned way = 0; way < COUNT_OF(ways); way++) {
            fprintf(output, "BRDA:%u,%u,%u,", branch->line, block, way);
            if (covered_file_line(file, branch->line)->count)
                fprintf(output, "%" PRIu64 "\n", ways[way]);
            else
                fputs("-\n", output); /* its line never ran */
        }
    }
    fprintf(output, "BRF:%" PRIu64 "\nBRH:%" PRIu64 "\n", file->totals.branches.all,
            file->totals.branches.run);
}

static struct error *write_lcov(const struct export_request *request)
{
    AUTO(coverage_deinit) struct coverage coverage = {0};
    TRY(coverage_of_request(request, &coverage));
    FILE *output = request->output;
    vector_for_each(file, &coverage.files) {
        AUTO_FREE char *path = coverage_file_path(request->subject->sources, file);
        fputs("TN:\nSF:", output);
        text_print_visible(output, path);
        putc('\n', output);
        write_functions(output, file);
        write_branches(output, file);
        vector_for_each(line, &file->lines)
            fprintf(output, "DA:%u,%" PRIu64 "\n", line->line, line->count);
        fprintf(output, "LF:%" PRIu64 "\nLH:%" PRIu64 "\nend_of_record\n", file->totals.lines.all,
                file->totals.lines.run);
    }
    return NULL;
}

static const struct exporter lcov_exporter = {
    .name = "lcov",
    .description = "coverage, for genhtml",
    .suffixes = {".info", ".lcov"},
    .merges_traces = true,
    .write = write_lcov,
};
REGISTRY_ADD(exporter, lcov_exporter);
