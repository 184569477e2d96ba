#include "view/text/calls.h"

#include "analysis/function_names.h"
#include "analysis/latency/timing_reader.h"
#include "analysis/trace/call_outline.h"
#include "base/text.h"
#include "view/text/path_labels.h"
#include <inttypes.h>

enum {
    INDENT = 2,
    DEEPEST_INDENT = 2000 /* beyond it lines give their depth as a number */
};

struct printer {
    const struct output *output;
    struct recording *recording;
    struct line_buffer lines;
    struct buffer text;
    VECTOR(struct label) names; /* by function_id */
    struct call_event held;     /* a beginning that may yet turn out to be a leaf's */
    bool is_holding;
    thread_id thread;
    uint32_t context;
    struct map coroutines; /* context -> its number among the thread's, plus one */
};

static void put(struct printer *printer, const char *text)
{
    buffer_append_string(&printer->lines.pending, text);
}

static void put_name(struct printer *printer, function_id function)
{
    if (function >= printer->names.count)
        vector_resize(&printer->names, printer->recording->functions.count);
    struct label *label = &printer->names.items[function];
    if (!label->made) {
        const char *name = function_label(printer->recording, function);
        size_t start = printer->text.size;
        text_append_visible(&printer->text, name);
        if (!strchr(name, ')') || name[strlen(name) - 1] == '>')
            buffer_append_string(&printer->text, "()");
        *label = label_since(&printer->text, start);
    }
    line_buffer_put(&printer->lines, &printer->text, *label);
}

static void put_indent(struct printer *printer, uint32_t depth)
{
    struct buffer *pending = &printer->lines.pending;
    size_t width = (size_t)MIN(depth, DEEPEST_INDENT) * INDENT;
    memset(buffer_room(pending, width + 1), ' ', width);
    pending->size += width;
    if (depth > DEEPEST_INDENT)
        buffer_printf(pending, "[%" PRIu32 "] ", depth);
}

/* Ends a line with what there is to say of a beginning, an end, or both. */
static void put_remarks(struct printer *printer, unsigned begin_flags, const struct call_event *end)
{
    unsigned end_flags = end ? end->flags : 0;
    const char *remarks[] = {
        begin_flags & CALL_TAIL ? "tail call" : NULL,
        begin_flags & CALL_HANDLER ? "handler" : NULL,
        begin_flags & CALL_UNDER_WAY ? "already running" : NULL,
        end_flags & CALL_UNWOUND ? "unwound" : NULL,
        end_flags & CALL_UNFINISHED ? "did not return" : NULL,
    };
    const char *separator = "  // ";
    put(printer, output_style(printer->output, STYLE_DIM));
    if (end) {
        put(printer, separator);
        put(printer, text_count(end->spent).text);
        put(printer, end->spent == 1 ? " instruction" : " instructions");
        separator = ", ";
    }
    for (size_t i = 0; i < COUNT_OF(remarks); i++) {
        if (!remarks[i])
            continue;
        put(printer, separator);
        put(printer, remarks[i]);
        separator = ", ";
    }
    put(printer, output_style(printer->output, STYLE_PLAIN));
    put(printer, "\n");
}

static void release_held(struct printer *printer, const struct call_event *end)
{
    if (!printer->is_holding)
        return;
    printer->is_holding = false;
    put_indent(printer, printer->held.depth);
    put_name(printer, printer->held.function);
    put(printer, end ? "" : " {");
    put_remarks(printer, printer->held.flags, end);
}

static void put_heading(struct printer *printer, const struct call_event *event)
{
    const struct recording *recording = printer->recording;
    const struct thread *thread = &recording->threads.items[event->thread];
    struct buffer *pending = &printer->lines.pending;
    bool same_thread = event->thread == printer->thread;
    if (!same_thread)
        map_clear(&printer->coroutines);
    struct map_entry *number = map_at(&printer->coroutines, event->context);
    number->value = number->value ? number->value : printer->coroutines.count;
    if (same_thread || recording->threads.count > 2) {
        put(printer, printer->thread && !same_thread ? "\n" : "");
        put(printer, output_style(printer->output, STYLE_HEADING));
        if (same_thread) {
            buffer_printf(pending, "// on stack %" PRIu64, number->value);
        } else {
            buffer_printf(pending, "// thread %" PRIu32 " of process %" PRIu32 ": ", thread->tid,
                          recording->processes.items[thread->process].pid);
            text_append_visible(pending, recording_string(recording, thread->name));
        }
        put(printer, output_style(printer->output, STYLE_PLAIN));
        put(printer, "\n");
    }
    printer->thread = event->thread;
    printer->context = event->context;
}

static void put_system_call(struct printer *printer, const struct call_event *event)
{
    release_held(printer, NULL);
    put_indent(printer, event->depth);
    buffer_printf(&printer->lines.pending, "%s() = %s%s  // %s%s\n",
                  timing_system_call_name(printer->recording, event->system.number).text,
                  timing_system_call_result(event->system.result).text,
                  output_style(printer->output, STYLE_DIM),
                  text_duration(event->system.duration).text,
                  output_style(printer->output, STYLE_PLAIN));
}

static void take_event(struct printer *printer, const struct call_event *event)
{
    if (event->thread != printer->thread || event->context != printer->context) {
        release_held(printer, NULL);
        put_heading(printer, event);
    }
    if (event->kind == CALL_SYSTEM) {
        put_system_call(printer, event);
    } else if (event->kind == CALL_BEGIN) {
        release_held(printer, NULL);
        printer->held = *event;
        printer->is_holding = true;
    } else if (printer->is_holding) {
        release_held(printer, event);
    } else {
        put_indent(printer, event->depth);
        put(printer, "}");
        put_remarks(printer, 0, event);
    }
}

struct error *calls_print(const struct output *output, const struct subject *subject,
                          uint64_t depth, bool whole)
{
    struct call_outline *outline;
    TRY(call_outline_open(subject->recording, subject->filter, 0, whole, subject->progress,
                          &outline));
    call_outline_add_system_calls(outline);
    output_begin(output);
    struct printer printer = {output, subject->recording, .lines.file = output->file};
    for (const struct call_event *event;
         line_buffer_pass_on(&printer.lines) && (event = call_outline_next(outline));)
        if (event->depth < depth)
            take_event(&printer, event);
    line_buffer_deinit(&printer.lines);
    buffer_deinit(&printer.text);
    vector_deinit(&printer.names);
    map_deinit(&printer.coroutines);
    return call_outline_close(outline);
}
