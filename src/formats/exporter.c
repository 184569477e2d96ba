#include "formats/exporter.h"

#include "analysis/inputs.h"
#include "base/destination.h"
#include "base/text.h"
#include <errno.h>
#include <string.h>

static int compare_names(const void *first, const void *second)
{
    return strcmp((*(const struct exporter *const *)first)->name,
                  (*(const struct exporter *const *)second)->name);
}

typedef VECTOR(const struct exporter *) exporter_vector;

static void exporter_list(exporter_vector *exporters)
{
    registry_for_each(slot, exporter)
        vector_push(exporters, *slot);
    vector_sort(exporters, compare_names);
}

static struct error *suggest_formats(struct error *error)
{
    AUTO(vector_deinit) exporter_vector exporters = {0};
    exporter_list(&exporters);
    AUTO(buffer_deinit) struct buffer names = {0};
    vector_for_each(exporter, &exporters)
        buffer_printf(&names, "%s%s", names.size ? ", " : "", (*exporter)->name);
    return error_remedy(error, "the formats are %s", buffer_string(&names));
}

static size_t suffix_match(const struct exporter *exporter, const char *path)
{
    size_t longest = 0;
    for (size_t i = 0; i < COUNT_OF(exporter->suffixes) && exporter->suffixes[i]; i++)
        if (text_ends_with(path, exporter->suffixes[i]))
            longest = MAX(longest, strlen(exporter->suffixes[i]));
    return longest;
}

struct error *exporter_find(const char *name, const char *path, const struct exporter **exporter)
{
    size_t best = 0;
    registry_for_each(slot, exporter) {
        size_t match =
            name ? strcmp(name, (*slot)->name) == 0 : suffix_match(*slot, path ? path : "");
        if (match > best) {
            best = match;
            *exporter = *slot;
        }
    }
    if (best)
        return NULL;
    if (name)
        return suggest_formats(error_usage("there is no format '%s'", name));
    return suggest_formats(path ? error_usage("the name %s does not tell the format", path)
                                : error_usage("choose a format with -f"));
}

static struct error *write_to(const struct exporter *exporter, const struct export_request *request,
                              const char *name)
{
    TRY(exporter->write(request));
    if (fflush(request->output) != 0 || ferror(request->output))
        return destination_explain(error_errno(errno, "cannot write %s", name));
    return NULL;
}

struct error *exporter_run(const struct exporter *exporter, struct export_request request,
                           const char *path)
{
    if (request.baseline && !exporter->compares)
        return error_usage("the format %s cannot show a comparison", exporter->name);
    if (!path || strcmp(path, "-") == 0) {
        if (exporter->binary && isatty(STDOUT_FILENO))
            return error_remedy(error_usage("the format %s is not text", exporter->name),
                                "name a file with -o, or redirect the output");
        request.output = stdout;
        return write_to(exporter, &request, "standard output");
    }
    TRY(inputs_check_output(request.subject->recording, path));
    AUTO(destination_deinit) struct destination destination = {0};
    TRY(destination_init(&destination, path, 0666));
    request.output = fdopen(destination.descriptor, "w");
    if (!request.output)
        return error_errno(errno, "cannot write %s", path);
    struct error *error = write_to(exporter, &request, path);
    if (!error)
        error = destination_commit(&destination, false);
    destination.descriptor = -1;
    if (fclose(request.output) != 0)
        error = error_first(error, error_errno(errno, "cannot write %s", path));
    return error;
}
