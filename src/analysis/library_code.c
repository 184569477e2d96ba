#include "analysis/library_code.h"

#include "base/text.h"
#include "recording/model/lookup.h"
#include <string.h>

static bool is_standard_source(const char *path)
{
    static const char *const folders[] = {"/include/c++/", "/lib/gcc/",      "/lib/gcc-cross/",
                                          "/lib/clang/",   "/libstdc++-v3/", "/lib/rustlib/src/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strstr(path, folders[i]))
            return true;
    return text_starts_with(path, "/rustc/") || text_starts_with(path, "/rust/deps/") ||
           (text_starts_with(path, "/usr/include/") && strstr(path, "/bits/"));
}

static bool is_standard_name(const char *name)
{
    static const char *const prefixes[] = {
        "std::", "__gnu_cxx::", "core::", "alloc::", "__rustc::", "__rust_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name + (*name == '<'), prefixes[i]))
            return true;
    return false;
}

/* What the compiler links into every program. */
static bool is_start_up_code(const char *name)
{
    static const char *const names[] = {"_init",
                                        "_fini",
                                        "frame_dummy",
                                        "register_tm_clones",
                                        "deregister_tm_clones",
                                        "__do_global_dtors_aux"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool function_is_standard(const struct recording *recording, function_id function)
{
    const struct function *row = &recording->functions.items[function];
    const char *name = recording_string(recording, row->name);
    return row->line ? is_standard_source(recording_string(recording, row->file))
                     : is_standard_name(name) || is_start_up_code(name);
}

/* A program may live under /usr/lib too, as cc1 and postgres do. */
static bool is_system_library(const struct recording *recording, module_id module)
{
    uint8_t kind = recording->modules.items[module].kind;
    const char *path = lookup_module_path(recording, module);
    if (kind != MODULE_FILE)
        return kind == MODULE_KERNEL || kind == MODULE_MEMORY;
    return (text_starts_with(path, "/lib") || text_starts_with(path, "/usr/lib") ||
            (text_starts_with(path, "/usr/") && strstr(path, "-linux-"))) &&
           strstr(lookup_module_name(recording, module), ".so");
}

bool function_is_library(const struct recording *recording, function_id function)
{
    return is_system_library(recording, recording->functions.items[function].module) ||
           function_is_standard(recording, function);
}

static bool is_folded(const struct recording *recording, const struct frame *frame)
{
    return frame->inlined_into && function_is_standard(recording, frame->function);
}

frame_id frame_outside_standard(const struct recording *recording, frame_id frame)
{
    while (is_folded(recording, &recording->frames.items[frame]))
        frame = recording->frames.items[frame].inlined_into;
    return frame;
}

void recording_fold_standard(struct recording *recording)
{
    /* A frame's id is above that of the frame that it is inlined into. */
    AUTO(vector_deinit) u32_vector folded = {0};
    vector_resize(&folded, recording->frames.count);
    for (frame_id id = 1; id < folded.count; id++) {
        struct frame frame = recording->frames.items[id];
        frame.inlined_into = folded.items[frame.inlined_into];
        folded.items[id] = is_folded(recording, &frame) ? frame.inlined_into
                                                        : recording_intern_frame(recording, &frame);
    }
    vector_for_each(span, &recording->spans)
        span->frame = folded.items[span->frame];
    vector_for_each(location, &recording->locations)
        if (location->kind == LOCATION_NAMED)
            location->address = folded.items[location->address];
    lookup_forget_names(recording, &(struct map){0});
}
