#include "formats/open.h"

#include "formats/clean_text.h"
#include "formats/importer.h"
#include "formats/input.h"
#include "formats/lines.h"
#include "formats/merge.h"
#include "recording/file/reader.h"
#include "recording/naming/naming.h"
#include <errno.h>
#include <string.h>

#define NOT_KNOWN "it is not a recording, nor any format that footfall knows"

enum {
    SIGNATURE_WINDOW = 1024
};

/* Files that people bring by mistake, and what to tell them. */
static const struct foreign_kind {
    const char *signature;
    bool at_start;
    const char *what, *remedy;
} foreign_kinds[] = {
    {"\177ELF", true, "a program or a core file", "to profile a program: footfall record PROGRAM"},
    {"\x28\xb5\x2f\xfd", true, "compressed with zstd", "zstd -dc FILE | footfall VIEW -"},
    {"\3757zXZ", true, "compressed with xz", "xz -dc FILE | footfall VIEW -"},
    {"BZh", true, "compressed with bzip2", "bzip2 -dc FILE | footfall VIEW -"},
    {"PK\3\4", true, "a zip archive", "unpack it first"},
    {"ustar", false, "a tar archive", "unpack it first"},
    {"version https://git-lfs", true, "a Git LFS pointer", "fetch the file with git lfs pull"},
    {"FLR", true, "a Java Flight Recorder file", "convert it to folded stacks, as jfrconv does"},
    {"SIMPLEPERF", true, "a report of simpleperf", "give the perf.data behind it"},
    {"--- threadz", true, "a dump of threads", "convert it with pprof -proto"},
    {"--- heapz", true, "a Java heap dump for pprof", "convert it with pprof -proto"},
    {"<html", false, "a web page", "open it in a browser, or give the recording behind it"},
    {"<svg", false, "a picture", "open it in a browser, or give the recording behind it"},
    {"<coverage", false, "a coverage report", "give the recording behind it"},
    {"\nSF:", false, "a coverage report", "give the recording behind it"},
};

/* NULL if it is none of those. */
static struct error *refuse_foreign(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(foreign_kinds); i++) {
        const struct foreign_kind *kind = &foreign_kinds[i];
        size_t length = strlen(kind->signature);
        size_t window = kind->at_start ? length : SIGNATURE_WINDOW;
        if (memmem(bytes, MIN(size, window), kind->signature, length))
            return error_remedy(
                error_create("it is %s, not a profile that footfall reads", kind->what), "%s",
                kind->remedy);
    }
    return NULL;
}

static const struct importer *surest_importer(const uint8_t *bytes, size_t size, bool is_text)
{
    const struct importer *surest = NULL;
    int best = 0;
    registry_for_each(slot, importer) {
        int score = (*slot)->is_text == is_text ? (*slot)->recognise(bytes, size) : 0;
        if (score > best) {
            best = score;
            surest = *slot;
        }
    }
    return surest;
}

/* Finds the importer for the request's bytes. For text, points the request at the clean form. */
static struct error *choose_importer(struct import_request *request, struct buffer *cleaned,
                                     const struct importer **importer)
{
    *importer = surest_importer(request->bytes, request->size, false);
    if (*importer)
        return NULL;
    struct error *error = clean_text(&request->bytes, &request->size, cleaned);
    if (error)
        return error_first(refuse_foreign(request->bytes, request->size),
                           error_wrap(error, NOT_KNOWN));
    AUTO(lines_deinit) struct lines lines = lines_over(request->bytes, request->size);
    *importer = request->size ? surest_importer(request->bytes, request->size, true) : NULL;
    if (*importer)
        return NULL;
    if (!lines_next_content(&lines))
        return error_create("it holds only blank lines and comments");
    TRY(refuse_foreign(request->bytes, request->size));
    return error_remedy(error_create(NOT_KNOWN),
                        "footfall also reads perf.data, perf script text, folded stacks, pprof, "
                        "speedscope, Firefox, Chrome and callgrind files");
}

static struct error *check_beginning(const uint8_t *bytes, size_t size)
{
    struct import_request request = {.bytes = bytes, .size = size};
    AUTO(buffer_deinit) struct buffer cleaned = {0};
    const struct importer *importer;
    struct error *error =
        reader_recognises(bytes, size) ? NULL : choose_importer(&request, &cleaned, &importer);
    if (error && error->number == EINVAL) /* the rest of a character is still to come */
        error_destroy(TAKE(error));
    return error;
}

static struct error *import(const struct input *input, const char *name,
                            const struct open_options *options, struct recording **result)
{
    static const string_vector no_images;
    struct import_request request = {
        .name = name,
        .bytes = input->bytes,
        .size = input->size,
        .images = options->images ? options->images : &no_images,
        .binaries = options->binaries,
        .progress = options->progress,
    };
    if (!input->size)
        return error_create("it is empty");
    AUTO(buffer_deinit) struct buffer cleaned = {0};
    const struct importer *importer;
    TRY(choose_importer(&request, &cleaned, &importer));

    AUTO(recording_cleanup) struct recording *recording = recording_create();
    recording->finished = true;
    recording->info.engine = recording_intern_string(recording, importer->name);
    TRY(error_wrap(importer->read(&request, recording), "as %s", importer->name));
    recording->info.flags |= RECORDING_IMPORTED;
    if (!recording->finished)
        recording_add_note(recording, "the file is cut off or damaged; this is what came before");
    TRY(import_settle(recording));
    *result = TAKE(recording);
    return NULL;
}

const char *formats_name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

struct error *formats_open(const char *path, const struct open_options *options,
                           struct recording **recording)
{
    const char *name = formats_name_of(path);
    AUTO(input_close) struct input input;
    TRY(error_wrap(input_open(path, check_beginning, options->progress, &input), "cannot open %s",
                   name));
    if (input.size && reader_recognises(input.bytes, input.size))
        TRY(reader_open(input.descriptor, name, recording));
    else
        TRY(error_wrap(import(&input, name, options, recording), "cannot read %s", name));
    if (options->name_again)
        naming_improve(*recording, options->binaries, options->progress, NULL);
    else if (!((*recording)->info.flags & RECORDING_NAMED))
        naming_add_spans(*recording, options->binaries, options->progress);
    return NULL;
}

struct error *formats_open_merged(char *const *paths, size_t count,
                                  const struct open_options *options, struct recording **recording)
{
    if (count == 1)
        return formats_open(paths[0], options, recording);
    AUTO(merger_deinit) struct merger merger = {0};
    for (size_t i = 0; i < count; i++) {
        progress_update(options->progress, "merging", i, count);
        AUTO(recording_cleanup) struct recording *part = NULL;
        TRY(formats_open(paths[i], options, &part));
        TRY(error_wrap(merger_add(&merger, part, options->progress), "cannot merge %s",
                       formats_name_of(paths[i])));
    }
    *recording = merger_finish(&merger);
    return NULL;
}
