#include "view/text/last_stacks.h"

#include "analysis/profile.h"
#include "analysis/trace/replay.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

enum {
    SHOWN_FRAMES = 64,
    SHOWN_KILLED = 8
};

static int fatal_signal(const struct recording *recording, thread_id thread)
{
    const struct process *process =
        &recording->processes.items[recording->threads.items[thread].process];
    int status = (int)process->wait_status;
    return (process->flags & PROCESS_EXITED) && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void print_location(FILE *file, const struct subject *subject, location_id location)
{
    struct recording *recording = subject->recording;
    AUTO(vector_deinit) u32_vector frames = {0};
    profile_append_frames(recording, location, subject->filter->no_inline, &frames);
    for (size_t i = frames.count; i-- > 0;) {
        const struct frame *frame = &recording->frames.items[frames.items[i]];
        fputs("    ", file);
        text_print_visible(file, lookup_function_name(recording, frame->function));
        if (frame->file && frame->line) {
            fputs(" at ", file);
            text_print_visible(file, file_base_name(recording_string(recording, frame->file)));
            fprintf(file, ":%" PRIu32, frame->line);
        }
        fputs(i ? " (inlined)\n" : "\n", file);
    }
}

static void print_stack(const struct output *output, const struct subject *subject, thread_id id,
                        block_id block, const struct replay_stack *stack)
{
    struct recording *recording = subject->recording;
    const struct thread *thread = &recording->threads.items[id];
    fprintf(output->file, "\n%sthread %" PRIu32 " (", output_style(output, STYLE_HEADING),
            thread->tid);
    text_print_visible(output->file, recording_string(recording, thread->name));
    int signal = fatal_signal(recording, id);
    fprintf(output->file, ") stopped here%s%s%s\n", signal ? ": " : "",
            signal ? strsignal(signal) : "", output_style(output, STYLE_PLAIN));
    const struct trace_block *row = &recording->trace.blocks.items[block];
    print_location(output->file, subject,
                   recording_intern_location(recording, row->module, row->address, LOCATION_EXACT));
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (i == SHOWN_FRAMES && stack->depth > 2 * SHOWN_FRAMES) {
            fprintf(output->file, "    ... %s more\n",
                    text_count(stack->depth - 2 * SHOWN_FRAMES).text);
            i = stack->depth - SHOWN_FRAMES;
        }
        print_location(output->file, subject,
                       replay_frame_location(recording, stack->frames[stack->depth - 1 - i]));
    }
    if (stack->cut)
        fputs("    " MARKER_TRUNCATED "\n", output->file);
}

static struct error *print_thread(const struct output *output, const struct subject *subject,
                                  thread_id thread)
{
    struct filter filter = *subject->filter;
    filter.focus = filter.ignore = NULL;
    struct replay *replay;
    TRY(replay_open(subject->recording, &filter, thread, NULL, &replay));
    replay_seek_tail(replay, 1);
    struct replay_step last = {0};
    for (const struct replay_step *step; (step = replay_next(replay));)
        last = *step;
    struct replay_stack stack = replay_stack(replay);
    if (last.block)
        print_stack(output, subject, thread, last.next ? last.next : last.block, &stack);
    return replay_close(replay);
}

struct error *last_stacks_print(const struct output *output, const struct subject *subject,
                                bool only_killed)
{
    const struct recording *recording = subject->recording;
    unsigned shown = 0;
    for (thread_id id = 1; id < recording->threads.count; id++) {
        if (!filter_accepts_thread(subject->filter, recording, id))
            continue;
        if (only_killed && (!fatal_signal(recording, id) || shown++ >= SHOWN_KILLED))
            continue;
        TRY(print_thread(output, subject, id));
    }
    if (shown > SHOWN_KILLED)
        fprintf(output->file, "\n--stack shows %u more threads\n", shown - SHOWN_KILLED);
    return NULL;
}
