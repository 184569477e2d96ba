/* tpfmt: how often each address was sampled. */
#include "base/text.h"
#include "cli/compat/tprof_input.h"
#include "recording/model/lookup.h"

#include <inttypes.h>

struct line {
    uint64_t address; /* at run time */
    location_id location;
    uint64_t count;
};

typedef VECTOR(struct line) line_vector;

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    if (a->count != b->count)
        return COMPARE(b->count, a->count);
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->location, b->location);
}

/* A place that several processes have at different addresses is shown at the first of them. */
static void count_leaves(struct recording *recording, line_vector *lines)
{
    AUTO(map_deinit) struct map rows = {0}; /* location -> its row in `lines`, plus one */
    vector_for_each(sample, &recording->samples) {
        location_id id = recording->stacks.items[sample->stack].location;
        const struct location *location = &recording->locations.items[id];
        struct map_entry *row = map_at(&rows, id);
        if (!row->value) {
            uint64_t address =
                lookup_runtime_address(recording, recording->threads.items[sample->thread].process,
                                       sample->time, location);
            vector_push(lines, (struct line){location->kind == LOCATION_NAMED ? 0 : address, id});
            row->value = lines->count;
        }
        lines->items[row->value - 1].count += sample->count;
    }
    vector_sort(lines, compare_lines);
}

static void print_line(FILE *output, struct recording *recording, const struct line *line)
{
    struct location location = recording->locations.items[line->location];
    const struct function *function = lookup_function(
        recording, lookup_outermost(recording, lookup_location(recording, line->location)));
    fprintf(output, "%" PRIu64 "\t%0*" PRIx64 "\t", line->count,
            2 * MIN(recording->info.word_size, 8), line->address);
    if (function->flags & FUNCTION_NO_SYMBOL && !location.module) {
        fputs("(unknown)\n", output);
        return;
    }
    if (function->flags & FUNCTION_NO_SYMBOL) {
        text_print_visible(output, lookup_module_name(recording, location.module));
    } else {
        text_print_visible(output, recording_string(recording, function->name));
        location.address -= MIN(location.address, function->address);
    }
    fprintf(output, "+0x%" PRIx64 "\n", location.kind == LOCATION_NAMED ? 0 : location.address);
}

static struct error *run_tpfmt(struct invocation *invocation)
{
    AUTO(viewing_close) struct opened_subject opened = {0};
    TRY(tprof_input_open(invocation, &opened));
    struct recording *recording = opened.subject.recording;
    if (recording->info.mode == MODE_TRACE)
        return error_remedy(error_create("a trace holds no samples"),
                            "use `footfall report --by address`");
    AUTO(vector_deinit) line_vector lines = {0};
    count_leaves(recording, &lines);
    viewing_tell_caveats(&opened.subject);
    vector_for_each(line, &lines)
        print_line(stdout, recording, line);
    return NULL;
}

static const struct command tpfmt_command = {
    .name = "tpfmt",
    .alias = "tpfmt.sh",
    .section = SECTION_REPLACED,
    .summary = "Count tprof's samples by address",
    .usage = "[-k ELF] <FILE",
    .description = "Reads what tprof wrote, or a footfall recording, which names user code too. "
                   "SIZEOF_PTR, 4 or 8, is the size of a program counter; by default it is the "
                   "image's.",
    .groups = {{"Options", tprof_input_options}},
    .examples = {{"sudo tpfmt <tprof.out | head", "The kernel's busiest addresses."},
                 {"tpfmt <footfall.rec", "The same for a recording."}},
    .run = run_tpfmt,
};
REGISTRY_ADD(command, tpfmt_command);
