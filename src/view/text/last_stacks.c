#include "view/text/last_stacks.h"

#include "analysis/ending.h"
#include "analysis/trace/last_stack.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/crash.h"
#include <inttypes.h>
#include <string.h>

enum {
    SHOWN_FRAMES = 128,
    SHOWN_KILLED = 8
};

static int fatal_signal(const struct recording *recording, thread_id thread)
{
    return (int)ending_signal_of(
        &recording->processes.items[recording->threads.items[thread].process]);
}

static struct error *print_thread(const struct output *output, const struct subject *subject,
                                  thread_id id)
{
    struct recording *recording = subject->recording;
    AUTO(vector_deinit) u32_vector locations = {0};
    bool is_cut = false;
    TRY(last_stack_find(recording, subject->filter, id, &locations, &is_cut));
    if (!locations.count)
        return NULL;
    const struct thread *thread = &recording->threads.items[id];
    fprintf(output->file, "\n%sthread %" PRIu32 " (", output_style(output, STYLE_HEADING),
            thread->tid);
    text_print_visible(output->file, recording_string(recording, thread->name));
    int signal = fatal_signal(recording, id);
    fprintf(output->file, ") stopped here%s%s%s\n", signal ? ": " : "",
            signal ? strsignal(signal) : "", output_style(output, STYLE_PLAIN));
    AUTO(vector_deinit) u32_vector frames = {0};
    vector_for_each(location, &locations) {
        frame_id frame = lookup_location(recording, *location);
        frame = subject->filter->no_inline ? lookup_outermost(recording, frame) : frame;
        for (; frame; frame = recording->frames.items[frame].inlined_into)
            vector_push(&frames, frame);
    }
    crash_print_stack(output->file, recording, &frames, is_cut, SHOWN_FRAMES);
    return NULL;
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
