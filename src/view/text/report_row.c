#include "view/text/report_row.h"

#include "analysis/function_names.h"
#include "base/file.h"
#include "recording/model/lookup.h"

static struct row_identity identify_function(struct recording *recording, function_id id)
{
    const struct function *function = &recording->functions.items[id];
    return (struct row_identity){function_name(recording, id),
                                 function_label(recording, id),
                                 function->module,
                                 function,
                                 function->file,
                                 function->line};
}

static struct row_identity identify_frame(struct recording *recording, frame_id id)
{
    const struct frame *frame = &recording->frames.items[id];
    struct row_identity identity = identify_function(recording, frame->function);
    identity.file = frame->file;
    identity.line = frame->line;
    return identity;
}

/* An offset counts from the start of one copy, so a part such as f.cold keeps its own name. */
static struct row_identity identify_address(struct recording *recording, location_id id)
{
    struct row_identity identity =
        identify_frame(recording, lookup_outermost(recording, lookup_location(recording, id)));
    identity.location = &recording->locations.items[id];
    identity.name = recording_string(recording, identity.function->name);
    identity.label = function_copy_label(
        recording, (function_id)(identity.function - recording->functions.items));
    return identity;
}

static struct row_identity identify_program(const struct recording *recording,
                                            const struct process *run)
{
    const char *label = recording_string(recording, run->program ?: run->name);
    return (struct row_identity){run->program ? file_base_name(label) : label, label,
                                 .program = recording_string(recording, run->program)};
}

struct row_identity report_identify(struct recording *recording, enum breakdown_key key,
                                    uint32_t id)
{
    struct row_identity identity = {0};
    switch (key) {
    case BY_FUNCTION:
        return identify_function(recording, id);
    case BY_LINE:
        return identify_frame(recording, id);
    case BY_ADDRESS:
        return identify_address(recording, id);
    case BY_MODULE:
        identity.module = id;
        identity.name = id ? lookup_module_name(recording, id) : "[no module]";
        identity.label = id ? module_label(recording, id) : NULL;
        break;
    case BY_THREAD:
        identity.thread = &recording->threads.items[id];
        identity.process = &recording->processes.items[identity.thread->process];
        identity.name = recording_string(recording, identity.thread->name);
        break;
    case BY_PROCESS:
        identity.process = &recording->processes.items[id];
        identity.name = recording_string(recording, identity.process->name);
        break;
    case BY_PROGRAM:
        return identify_program(recording, &recording->processes.items[id]);
    }
    identity.label = identity.label ?: identity.name;
    return identity;
}
