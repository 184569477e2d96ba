#include "view/text/waits_summary.h"

#include "analysis/breakdown.h"
#include "analysis/function_names.h"
#include "analysis/wait_frames.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/file/reader.h"
#include "recording/model/lookup.h"
#include "view/wait_notes.h"
#include <string.h>

enum {
    TOP_ROWS = 5,
    LARGEST_FILE = 16 << 20, /* that is read back at once, in about a second */
};

static void print_title(const struct output *output, const char *title)
{
    fprintf(output->file, "%s%s%s\n", output_style(output, STYLE_HEADING), title,
            output_style(output, STYLE_PLAIN));
}

static int compare_rows(const void *first, const void *second)
{
    const struct breakdown_row *a = first, *b = second;
    return COMPARE(b->self, a->self) ?: COMPARE(a->id, b->id);
}

static struct number_text duration_or_blank(uint64_t ns)
{
    return ns ? text_duration(ns) : (struct number_text){""};
}

/* Time in the kernel and the runtime counts for the function of the program that asked for it. */
static void print_functions(const struct output *output, struct recording *recording)
{
    AUTO(map_deinit) struct map places = {0}; /* a function -> its row, plus one */
    AUTO(vector_deinit) VECTOR(struct breakdown_row) rows = {0};
    vector_for_each(sample, &recording->samples) {
        if (sample->state == STATE_BLOCKED)
            continue;
        frame_id site = wait_frames_site(recording, sample->stack, false);
        function_id function =
            site ? lookup_canonical(recording, recording->frames.items[site].function) : 0;
        struct map_entry *place = map_at(&places, function);
        if (!place->value) {
            vector_push(&rows, (struct breakdown_row){.id = function});
            place->value = rows.count;
        }
        rows.items[place->value - 1].self += sample->weight;
        rows.items[place->value - 1].by_state[sample->state] += sample->weight;
    }
    vector_sort(&rows, compare_rows);
    if (rows.count)
        print_title(output, "  running   runnable  function");
    for (size_t i = 0; i < MIN(rows.count, TOP_ROWS); i++) {
        const struct breakdown_row *row = &rows.items[i];
        fprintf(output->file, "%9s  %9s  ", duration_or_blank(row->by_state[STATE_RUNNING]).text,
                duration_or_blank(row->by_state[STATE_RUNNABLE]).text);
        text_print_visible(output->file,
                           row->id ? function_label(recording, row->id) : MARKER_NOT_OBSERVED);
        putc('\n', output->file);
    }
}

struct line {
    char *text;
    uint64_t weight;
};

/* Stacks that read the same are merged. Idle threads are named only where no others wait. */
static size_t list_top_waits(struct recording *recording, struct line lines[TOP_ROWS])
{
    struct subject subject = {.recording = recording, .filter = &(struct filter){0}};
    AUTO(waits_deinit) struct waits waits;
    size_t count = 0;
    waits_compute(recording, subject.filter, KERNEL_FRAMES_NONE, &waits);
    vector_for_each(wait, &waits.by_stack) {
        if (wait_is_idle(wait) && !wait_is_idle(waits.by_stack.items))
            break;
        AUTO(buffer_deinit) struct buffer text = {0};
        wait_notes_append_place(&subject, wait->stack, &text);
        buffer_printf(&text, "%s%s", text.size ? ": " : "",
                      wait_notes_cause(recording, wait->cause));
        size_t row = 0;
        while (row < count && strcmp(lines[row].text, buffer_string(&text)) != 0)
            row++;
        if (row < count)
            lines[row].weight += wait->weight;
        else if (count < TOP_ROWS)
            lines[count++] = (struct line){buffer_take_string(&text), wait->weight};
    }
    return count;
}

static void print_waits(const struct output *output, struct recording *recording)
{
    struct line lines[TOP_ROWS];
    size_t count = list_top_waits(recording, lines);
    if (count)
        print_title(output, "  blocked  place and cause");
    for (size_t i = 0; i < count; i++) {
        fprintf(output->file, "%9s  ", text_duration(lines[i].weight).text);
        text_print_visible(output->file, lines[i].text);
        putc('\n', output->file);
        free(lines[i].text);
    }
}

bool waits_summary_print(const struct output *output, const struct recording *recording,
                         const char *path, uint64_t file_size)
{
    if (recording->info.mode != MODE_WALL)
        return false;
    if (file_size > LARGEST_FILE) {
        fputs("`footfall waits` shows where its threads were blocked\n", output->file);
        return true;
    }
    AUTO(recording_cleanup) struct recording *saved = NULL;
    AUTO_CLOSE int descriptor = file_open_regular(path);
    if (descriptor < 0 || error_discard(reader_open(descriptor, path, &saved)))
        return false;
    print_functions(output, saved);
    print_waits(output, saved);
    return true;
}
