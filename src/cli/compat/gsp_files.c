#include "cli/compat/gsp_files.h"

#include "formats/clean_text.h"
#include <errno.h>
#include <string.h>

static struct error *accept_any(const uint8_t *bytes, size_t size)
{
    return NULL;
}

struct error *gsp_input_open(struct gsp_input *input, const char *path, struct progress *progress)
{
    const char *name = strcmp(path, "-") ? path : "standard input";
    *input = (struct gsp_input){0};
    TRY(error_wrap(input_open(path, accept_any, progress, &input->input), "%s", name));
    input->text = input->input.bytes;
    input->size = input->input.size;
    TRY(error_remedy(
        error_wrap(clean_text(&input->text, &input->size, &input->cleaned), "%s is not text", name),
        "a recording is read by `footfall steps` and `footfall export -f folded`"));
    return NULL;
}

void gsp_input_close(struct gsp_input *input)
{
    input_close(&input->input);
    buffer_deinit(&input->cleaned);
}

struct error *gsp_output_open(struct gsp_output *output, const char *path)
{
    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
        *output = (struct gsp_output){stdout, "standard output"};
        return NULL;
    }
    output->name = path;
    TRY(destination_init(&output->destination, path, 0666));
    output->file = fdopen(output->destination.descriptor, "w");
    if (output->file)
        return NULL;
    destination_deinit(&output->destination);
    return error_errno(ENOMEM, "cannot write %s", path);
}

struct error *gsp_output_flush(struct gsp_output *output)
{
    if (fflush(output->file) || ferror(output->file))
        return destination_explain(error_errno(errno, "cannot write %s", output->name));
    return NULL;
}

struct error *gsp_output_commit(struct gsp_output *output)
{
    TRY(gsp_output_flush(output));
    return destination_commit(&output->destination, false);
}

void gsp_output_close(struct gsp_output *output)
{
    if (!output->file || output->file == stdout)
        return;
    fclose(output->file);
    output->destination.descriptor = -1;
    destination_deinit(&output->destination);
}
