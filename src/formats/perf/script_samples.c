#include "formats/perf/script_samples.h"

#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <inttypes.h>

void script_samples_deinit(struct script_samples *samples)
{
    import_threads_deinit(&samples->threads);
    map_deinit(&samples->named);
    map_deinit(&samples->functions);
    vector_deinit(&samples->frames);
}

static string_id intern(struct recording *recording, struct script_text text)
{
    return text.length ? recording_intern_bytes(recording, text.start, text.length) : 0;
}

static const char *string_of(struct recording *recording, struct script_text text)
{
    return recording_string(recording, intern(recording, text));
}

static module_id intern_module(struct recording *recording, string_id path)
{
    const char *text = recording_string(recording, path);
    bool is_kernel =
        text_starts_with(text, "[kernel") || strstr(text, "vmlinux") || text_ends_with(text, ".ko");
    struct module module = {.path = path, .kind = is_kernel ? MODULE_KERNEL : MODULE_FILE};
    return path ? recording_intern_module(recording, &module) : 0;
}

/* Code that perf could not name goes by its module, as flame graph scripts have it. Where perf was
 * not asked for names, only addresses tell frames apart. */
static char *name_without_symbol(struct recording *recording, const struct pending_frame *frame,
                                 module_id module)
{
    const char *name = module ? lookup_module_name(recording, module) : "";
    if (!frame->has_symbol_field)
        return string_format("%s%s0x%" PRIx64, name, module ? "+" : "", frame->address);
    return string_format(name[0] == '[' ? "%s" : "[%s]", module ? name : "unknown");
}

static function_id find_function(struct script_samples *samples, const struct pending_frame *frame,
                                 module_id module)
{
    struct recording *recording = samples->recording;
    struct map_entry *known =
        map_at(&samples->functions, hash_pair(map_key(frame->symbol, module),
                                              frame->has_symbol_field ? 0 : frame->address + 1));
    if (!known->value) {
        AUTO_FREE char *name = frame->symbol ? NULL : name_without_symbol(recording, frame, module);
        struct function function =
            import_function(recording, name ?: recording_string(recording, frame->symbol));
        function.module = module;
        function.flags |= name ? FUNCTION_NO_SYMBOL : 0;
        known->value = recording_intern_function(recording, &function);
    }
    return (function_id)known->value;
}

/* Makes one location of frames[*count - 1] and those that were inlined into it. */
static location_id take_location(struct script_samples *samples, size_t *count)
{
    struct recording *recording = samples->recording;
    const struct pending_frame *frames = samples->frames.items;
    struct location location = {.module = intern_module(recording, frames[*count - 1].module),
                                .address = frames[*count - 1].address};
    frame_id frame = 0;
    do {
        const struct pending_frame *pending = &frames[--*count];
        struct frame row = {find_function(samples, pending, location.module), pending->file,
                            pending->line, frame};
        frame = recording_intern_frame(recording, &row);
    } while (*count && frames[*count - 1].inlined &&
             frames[*count - 1].address == location.address);
    return import_addressed(&samples->named, recording, location, frame);
}

struct error *script_samples_end(struct script_samples *samples)
{
    if (!samples->is_open)
        return NULL;
    samples->is_open = false;
    samples->has_had_frames |= samples->frames.count > 0;
    struct import_stack stack = {0};
    while (samples->frames.count)
        stack = import_stack_push(samples->recording, stack,
                                  take_location(samples, &samples->frames.count));
    return import_sample(samples->recording, stack, samples->sample);
}

struct error *script_samples_begin(struct script_samples *samples,
                                   const struct script_header *header)
{
    struct recording *recording = samples->recording;
    TRY(script_samples_end(samples));
    const char *command = string_of(recording, header->command);
    command = *command || header->has_task ? command : "all";
    samples->is_open = true;
    samples->sample = (struct sample){
        .time = header->time,
        .count = 1,
        .weight = header->has_period ? header->period : 1,
        .thread = import_thread(&samples->threads, recording, header->pid,
                                header->pid == header->tid ? command : NULL, header->tid, command),
        .cpu = (uint16_t)header->cpu,
        .flags = header->has_cpu ? SAMPLE_HAS_CPU : 0,
    };
    if (!header->has_time)
        recording->info.flags |= RECORDING_NO_TIMES;
    const char *event = header->event.length ? string_of(recording, header->event) : "samples";
    return import_event(recording, event, header->has_period ? import_perf_unit(event) : "samples",
                        &samples->sample.event);
}

void script_samples_add_frame(struct script_samples *samples, const struct script_frame *frame)
{
    vector_push(&samples->frames,
                (struct pending_frame){.address = frame->address,
                                       .symbol = intern(samples->recording, frame->symbol),
                                       .module = intern(samples->recording, frame->module),
                                       .has_symbol_field = frame->has_symbol_field,
                                       .inlined = frame->inlined});
}

void script_samples_set_source(struct script_samples *samples, struct script_text file,
                               uint32_t line, bool inlined)
{
    struct pending_frame *last = vector_last(&samples->frames);
    last->file = line ? intern(samples->recording, file) : 0;
    last->line = line;
    last->inlined |= inlined;
}
