/* Cobertura's XML, which CI services read: a package for each folder and a class for each file. */
#include "analysis/coverage/branch_text.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/coverage/request.h"
#include <inttypes.h>
#include <string.h>

struct cobertura_entry {
    char *folder, *path; /* from the root */
    const struct covered_file *file;
};

static double rate_of(struct coverage_ratio ratio)
{
    return ratio.all ? (double)ratio.run / (double)ratio.all : 1;
}

static void write_attribute(FILE *output, const char *name, const char *value)
{
    fprintf(output, " %s=\"", name);
    text_print_xml(output, value);
    putc('"', output);
}

static void write_rates(FILE *output, const struct coverage_totals *totals)
{
    fprintf(output, " line-rate=\"%.4f\" branch-rate=\"%.4f\" complexity=\"0\">\n",
            rate_of(totals->lines), rate_of(totals->branches));
}

static uint64_t name_key(const struct covered_function *function)
{
    return hash_bytes(function->name, strlen(function->name));
}

/* Jenkins refuses two methods of one name and signature, so the line tells them apart. */
static void write_methods(FILE *output, const struct covered_file *file)
{
    AUTO(map_deinit) struct map names = {0};
    vector_for_each(function, &file->functions)
        map_at(&names, name_key(function))->value++;
    fputs("<methods>\n", output);
    vector_for_each(function, &file->functions) {
        fputs("<method", output);
        write_attribute(output, "name", function->name);
        AUTO_FREE char *line = string_format("(line %u)", function->line);
        write_attribute(output, "signature", map_value(&names, name_key(function)) > 1 ? line : "");
        write_rates(output, &function->totals);
        fprintf(output,
                "<lines><line number=\"%u\" hits=\"%" PRIu64
                "\" branch=\"false\"/></lines></method>\n",
                function->line, function->calls);
    }
    fputs("</methods>\n", output);
}

static void write_class(FILE *output, const struct cobertura_entry *entry)
{
    fputs("<class", output);
    write_attribute(output, "name", entry->path);
    write_attribute(output, "filename", entry->path);
    write_rates(output, &entry->file->totals);
    write_methods(output, entry->file);
    fputs("<lines>\n", output);
    size_t position = 0;
    vector_for_each(line, &entry->file->lines) {
        size_t count;
        const struct covered_branch *branches =
            coverage_line_branches(entry->file, line->line, &position, &count);
        size_t run = branches_directions_run(branches, count);
        fprintf(output, "<line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"%s\"", line->line,
                line->count, count ? "true" : "false");
        if (count)
            fprintf(output, " condition-coverage=\"%zu%% (%zu/%zu)\"", 50 * run / count, run,
                    2 * count);
        fputs("/>\n", output);
    }
    fputs("</lines></class>\n", output);
}

/* Writes the package of the first entry, and gives how many entries are in it. */
static size_t write_package(FILE *output, const struct cobertura_entry *entries, size_t remaining)
{
    struct coverage_totals totals = {0};
    size_t count = 0;
    for (; count < remaining && strcmp(entries[count].folder, entries->folder) == 0; count++)
        coverage_totals_add(&totals, &entries[count].file->totals);
    fputs("<package", output);
    write_attribute(output, "name", *entries->folder ? entries->folder : ".");
    write_rates(output, &totals);
    fputs("<classes>\n", output);
    for (size_t i = 0; i < count; i++)
        write_class(output, &entries[i]);
    fputs("</classes></package>\n", output);
    return count;
}

static int compare_entries(const void *first, const void *second)
{
    const struct cobertura_entry *a = first, *b = second;
    int order = strcmp(a->folder, b->folder);
    return order ? order : strcmp(a->path, b->path);
}

static void write_start(FILE *output, const struct coverage_totals *totals, uint64_t date,
                        const char *root)
{
    fprintf(output,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<coverage lines-covered=\"%" PRIu64 "\" lines-valid=\"%" PRIu64 "\""
            " branches-covered=\"%" PRIu64 "\" branches-valid=\"%" PRIu64 "\""
            " timestamp=\"%" PRIu64 "\" version=\"footfall " FOOTFALL_VERSION "\"",
            totals->lines.run, totals->lines.all, totals->branches.run, totals->branches.all,
            date / NS_PER_SECOND);
    write_rates(output, totals);
    fputs("<sources><source>", output);
    text_print_xml(output, root);
    fputs("</source></sources>\n<packages>\n", output);
}

static struct error *write_cobertura(const struct export_request *request)
{
    AUTO(coverage_deinit) struct coverage coverage = {0};
    TRY(coverage_of_request(request, &coverage));
    const struct source_options *options = request->subject->sources;
    AUTO_FREE char *root = coverage_root(options, &coverage);
    AUTO(vector_deinit) VECTOR(struct cobertura_entry) entries = {0};
    vector_for_each(file, &coverage.files) {
        AUTO_FREE char *whole = coverage_file_path(options, file);
        char *path = string_copy(whole + strlen(root));
        size_t folder_length = (size_t)(file_base_name(path) - path);
        vector_push(&entries, (struct cobertura_entry){
                                  memory_copy(path, folder_length - !!folder_length), path, file});
    }
    vector_sort(&entries, compare_entries);

    write_start(request->output, &coverage.totals, request->subject->recording->info.start_date,
                *root ? root : ".");
    for (size_t i = 0; i < entries.count;)
        i += write_package(request->output, &entries.items[i], entries.count - i);
    fputs("</packages></coverage>\n", request->output);
    vector_for_each(entry, &entries) {
        free(entry->folder);
        free(entry->path);
    }
    return NULL;
}

static const struct exporter cobertura_exporter = {
    .name = "cobertura",
    .description = "coverage, for CI services",
    .suffixes = {".xml"},
    .merges_traces = true,
    .write = write_cobertura,
};
REGISTRY_ADD(exporter, cobertura_exporter);
