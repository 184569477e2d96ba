#include "view/text/samples.h"

#include "analysis/function_names.h"
#include "analysis/profile.h"
#include "base/clock.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <inttypes.h>

enum {
    BYTES_PER_LINE = 16,
    REGISTERS_PER_LINE = 3
};

static void print_labelled(FILE *file, const struct recording *recording, const char *label,
                           string_id text)
{
    if (!text)
        return;
    fputs(label, file);
    text_print_visible(file, recording_string(recording, text));
}

static void print_title(const struct output *output, const struct recording *recording,
                        const struct sample *sample)
{
    const struct thread *thread = &recording->threads.items[sample->thread];
    FILE *file = output->file;
    fputs(output_style(output, STYLE_HEADING), file);
    if (!(recording->info.flags & RECORDING_NO_TIMES))
        fprintf(file, "%.6f  ",
                clock_seconds(sample->time - MIN(sample->time, recording->info.start_time)));
    text_print_visible(file, recording_string(recording, thread->name));
    fprintf(file, " %u/%u%s", recording->processes.items[thread->process].pid, thread->tid,
            output_style(output, STYLE_PLAIN));
    if (sample->flags & SAMPLE_HAS_CPU)
        fprintf(file, "  cpu %u", sample->cpu);
    fprintf(file, "  %s", thread_state_name(sample->state));
    print_labelled(file, recording, " in ", sample->system_call);
    print_labelled(file, recording, " on ", sample->cause);
    print_labelled(file, recording, " held by ", sample->holder);
    if (sample->count > 1)
        fprintf(file, "  x%" PRIu64, sample->count);
    fprintf(file, "  %" PRIu64, sample->weight);
    print_labelled(file, recording, " ", recording->events.items[sample->event].unit);
    putc('\n', file);
}

static void print_frame(const struct output *output, struct recording *recording,
                        const struct location *location, frame_id id)
{
    const struct frame *frame = &recording->frames.items[id];
    const struct function *function = lookup_function(recording, id);
    text_print_visible(output->file, function_copy_label(recording, frame->function));
    if (frame->inlined_into)
        fputs(" (inlined)", output->file);
    else if (function_holds(function, location))
        fprintf(output->file, "+0x%" PRIx64, location->address - function->address);
    fputs(output_style(output, STYLE_DIM), output->file);
    print_labelled(output->file, recording, "  ", frame->file);
    if (frame->file)
        fprintf(output->file, ":%u", frame->line);
    if (location->module) {
        fputs("  (", output->file);
        text_print_visible(output->file, lookup_module_name(recording, location->module));
        putc(')', output->file);
    }
    fprintf(output->file, "%s\n", output_style(output, STYLE_PLAIN));
}

static void print_stack(const struct output *output, const struct subject *subject,
                        const struct sample *sample)
{
    struct recording *recording = subject->recording;
    process_id process = recording->threads.items[sample->thread].process;
    for (stack_id id = sample->stack; id; id = recording->stacks.items[id].caller) {
        location_id place = recording->stacks.items[id].location;
        struct location location = recording->locations.items[place];
        uint64_t address = lookup_runtime_address(recording, process, sample->time, &location);
        frame_id frame = lookup_location(recording, place);
        if (subject->filter->no_inline)
            frame = lookup_outermost(recording, frame);
        for (; frame; frame = recording->frames.items[frame].inlined_into) {
            if (location.kind == LOCATION_NAMED)
                fprintf(output->file, "  %16s  ", "");
            else
                fprintf(output->file, "  %016" PRIx64 "  ", address);
            print_frame(output, recording, &location, frame);
        }
    }
    if (stack_end_is_cut(sample->end))
        fprintf(output->file, "  %16s  (%s)\n", "", stack_end_description(sample->end));
}

static void print_raw(FILE *file, const struct raw_state *raw)
{
    const struct arch *arch = arch_of_isa(raw->isa);
    fprintf(file, "  registers:\n    %6s %016" PRIx64, "pc", raw->registers.pc);
    for (unsigned i = 0, printed = 1; arch && i < ARCH_REGISTER_COUNT; i++)
        if ((raw->registers.known >> i & 1) && arch->register_names[i])
            fprintf(file, "%s%6s %016" PRIx64, printed++ % REGISTERS_PER_LINE ? " " : "\n    ",
                    arch->register_names[i], raw->registers.values[i]);
    fprintf(file, "\n  stack, %zu bytes:", raw->stack_size);
    for (size_t i = 0; i < raw->stack_size; i++) {
        if (i % BYTES_PER_LINE == 0)
            fprintf(file, "\n    sp+%04zx ", i);
        fprintf(file, " %02x", raw->stack[i]);
    }
    putc('\n', file);
}

struct error *samples_print(const struct output *output, const struct subject *subject)
{
    struct recording *recording = subject->recording;
    if (recording->info.mode == MODE_TRACE)
        return error_remedy(error_create("%s is a trace, which has no samples", subject->name),
                            "see `footfall steps`, or record with --cpu or --wall");
    AUTO(selection_deinit) struct selection selection;
    selection_init(&selection, recording, subject->filter);
    AUTO(stack_marker_deinit) struct stack_marker marker = {0};
    vector_for_each(row, &recording->samples) {
        struct sample sample = selection_choose(&selection, &marker, row);
        if (!sample.count || ferror(output->file))
            continue;
        print_title(output, recording, &sample);
        print_stack(output, subject, &sample);
        struct raw_state raw;
        if (recording_sample_raw(recording, &sample, &raw))
            print_raw(output->file, &raw);
        putc('\n', output->file);
    }
    return NULL;
}
