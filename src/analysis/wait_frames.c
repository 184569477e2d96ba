#include "analysis/wait_frames.h"

#include "analysis/library_code.h"
#include "analysis/profile.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <string.h>

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

static bool is_kernel(const struct recording *recording, function_id function)
{
    return recording->modules.items[recording->functions.items[function].module].kind ==
           MODULE_KERNEL;
}

/* In the kernel, the C library, or the standard library of C++, Rust or Go. */
static bool function_is_runtime(const struct recording *recording, function_id function)
{
    static const char *const modules[] = {
        "libc.so",     "libc-",        "libc.musl", "libpthread", "librt.so", "ld-linux", "ld-musl",
        "libgcc_s.so", "libstdc++.so", "libc++",    "libgomp.so", "libstd-",  "[vdso]"};
    /* For Go, and for a C library that is linked in. */
    static const char *const names[] = {"runtime.", "runtime/",     "syscall.",
                                        "sync.",    "internal/",    "__",
                                        "pthread_", "start_thread", "clone3"};
    const char *name = lookup_function_name(recording, function);
    return is_kernel(recording, function) || function_is_standard(recording, function) ||
           starts_with_any(
               lookup_module_name(recording, recording->functions.items[function].module), modules,
               COUNT_OF(modules)) ||
           starts_with_any(name, names, COUNT_OF(names)) || !strcmp(name, "_start");
}

static bool is_marker(const struct recording *recording, frame_id frame)
{
    return lookup_function(recording, frame)->flags & FUNCTION_MARKER;
}

static bool is_own(const struct recording *recording, frame_id frame)
{
    return !is_marker(recording, frame) &&
           !function_is_runtime(recording, recording->frames.items[frame].function);
}

void wait_frames_list(struct recording *recording, stack_id stack, bool no_inline,
                      u32_vector *frames)
{
    AUTO(vector_deinit) u32_vector locations = {0};
    frames->count = 0;
    profile_stack_locations(recording, stack, &locations);
    vector_for_each(location, &locations)
        profile_append_frames(recording, *location, no_inline, frames);
}

void wait_frames_fold(const struct recording *recording, u32_vector *frames)
{
    bool has_own = false, follows_own = false;
    size_t kept = 0;
    vector_for_each(frame, frames)
        has_own |= is_own(recording, *frame);
    vector_for_each(frame, frames) {
        frame_id id = *frame;
        bool own = is_own(recording, id);
        if (own || follows_own || is_marker(recording, id) ||
            (!has_own && !is_kernel(recording, recording->frames.items[id].function)))
            frames->items[kept++] = id;
        follows_own = own;
    }
    frames->count = kept;
}

struct wait_place wait_frames_place(struct recording *recording, stack_id stack, bool no_inline)
{
    struct wait_place place = {0};
    size_t found = 0;
    for (; stack; stack = recording->stacks.items[stack].caller) {
        frame_id frame = lookup_location(recording, recording->stacks.items[stack].location);
        frame = no_inline ? lookup_outermost(recording, frame) : frame;
        for (; frame; frame = recording->frames.items[frame].inlined_into) {
            function_id function = recording->frames.items[frame].function;
            if (!is_own(recording, frame)) {
                if (!place.site && !is_marker(recording, frame) && !is_kernel(recording, function))
                    place.site = frame;
                continue;
            }
            if (found)
                place.callers[found - 1] = lookup_canonical(recording, function);
            else
                place.site = frame;
            if (found++ == WAIT_PLACE_CALLERS)
                return place;
        }
    }
    return place;
}
