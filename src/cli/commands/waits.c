#include "view/text/waits.h"
#include "cli/viewing.h"
#include "view/text/waits_json.h"

enum {
    DEFAULT_LIMIT = 10
};

static const struct option_spec options[] = {
    {"limit", 0, OPTION_NUMBER, "N",
     "Show N causes, chains and stacks; 0 for all. Default 10, or 0 with --json."},
    {"kernel", 0, OPTION_FLAG, NULL,
     "Show every frame, those within the kernel and the C library too."},
    JSON_OPTION,
    {0},
};

static struct error *show_waits(struct invocation *invocation, const struct subject *subject,
                                const struct output *output)
{
    const struct recording *recording = subject->recording;
    bool has_states =
        recording->info.mode == MODE_WALL && !(recording->info.flags & RECORDING_IMPORTED);
    if (!has_states && !recording->totals.by_state[STATE_BLOCKED])
        return error_remedy(
            error_create("%s does not say when threads were blocked", subject->name),
            "record with `footfall record --wall`");
    AUTO(waits_deinit) struct waits waits;
    bool all_frames = option_given(invocation, "kernel");
    waits_compute(subject->recording, subject->filter,
                  all_frames     ? KERNEL_FRAMES_ALL
                  : output->json ? KERNEL_FRAMES_INNERMOST
                                 : KERNEL_FRAMES_NONE,
                  &waits);
    if (output->json)
        waits_print_json(output, subject, &waits, option_number(invocation, "limit", 0));
    else
        waits_print(output, subject, &waits, option_number(invocation, "limit", DEFAULT_LIMIT),
                    all_frames);
    return NULL;
}

static struct error *run_waits(struct invocation *invocation)
{
    return viewing_run(invocation, show_waits);
}

static const struct command waits_command = {
    .name = "waits",
    .section = SECTION_VIEW,
    .summary = "Blocked time by stack and cause",
    .usage = "[OPTION...] [FILE...]",
    .description =
        "Ranks the time that threads were blocked: first by what they waited for, such as "
        "a lock, a file, a socket or a sleep, and then by the stack at which they did. "
        "It shows what the holder of a lock was doing meanwhile and, after record --wakers, who "
        "ended each wait. Waits that hold up other threads come first, and idle threads last. "
        "It needs a recording made with --wall.",
    .groups = {{"Options", options}, FILTER_OPTIONS},
    .examples = {{"footfall waits --threads worker", "What do the workers wait for?"},
                 {"footfall waits --focus handle_request", "Only waits that hold up a request."},
                 {"footfall waits --ignore 'epoll_wait|nanosleep'", "Leave out idle threads."}},
    .shows_caveats = true,
    .run = run_waits,
};
REGISTRY_ADD(command, waits_command);
