/* LCOV's tracefile, as genhtml and most coverage services read it. */
#include "base/text.h"
#include "formats/coverage/request.h"
#include <inttypes.h>
#include <string.h>

/* Readers know a function by its name alone, so those of one name in a file are one. */
static void write_functions(FILE *output, const struct covered_file *file)
{
    AUTO(map_deinit) struct map calls = {0};
    vector_for_each(function, &file->functions)
        map_at(&calls, hash_bytes(function->linkage_name, strlen(function->linkage_name)))->value +=
            function->calls;
    struct coverage_ratio functions = {0, calls.count};
    vector_for_each(function, &file->functions) {
        uint64_t key = hash_bytes(function->linkage_name, strlen(function->linkage_name));
        uint64_t count = map_value(&calls, key);
        if (!map_remove(&calls, key))
            continue;
        functions.run += count > 0;
        fprintf(output, "FN:%u,", function->line);
        text_print_visible(output, function->linkage_name);
        fprintf(output, "\nFNDA:%" PRIu64 ",", count);
        text_print_visible(output, function->linkage_name);
        putc('\n', output);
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
            if (branch->taken || branch->not_taken)
                fprintf(output, "%" PRIu64 "\n", ways[way]);
            else
                fputs("-\n", output); /* never reached */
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
