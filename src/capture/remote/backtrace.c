#include "capture/remote/backtrace.h"

#include "capture/remote/cortex_m.h"
#include "capture/remote/image_check.h"
#include "recording/remote/overlays.h"
#include "unwind/landmarks.h"
#include <string.h>

/* The target stays halted for as long as a walk reads. */
enum {
    LINES_READ_LIMIT = 2048,
    NESTING_LIMIT = 256
};

void backtrace_init(struct backtrace *backtrace, struct remote_target *target)
{
    *backtrace = (struct backtrace){.target = target, .unwinder = unwinder_create()};
}

void backtrace_deinit(struct backtrace *backtrace)
{
    unwinder_destroy(backtrace->unwinder);
    map_deinit(&backtrace->handlers);
    vector_deinit(&backtrace->frames);
}

/* Lines end on a multiple of their size, so none reaches past the end of RAM into a device. */
static const struct stack_line *line_at(struct backtrace *backtrace, uint64_t address)
{
    for (size_t i = 0; i < MIN(backtrace->lines_read, STACK_LINE_COUNT); i++)
        if (address - backtrace->lines[i].address < backtrace->lines[i].size)
            return &backtrace->lines[i];
    if (backtrace->error || backtrace->lines_read == LINES_READ_LIMIT)
        return NULL;
    struct stack_line *line = &backtrace->lines[backtrace->lines_read++ % STACK_LINE_COUNT];
    uint64_t top = backtrace->registers.values[backtrace->target->stub.layout.arch->stack_pointer];
    line->address = address - address % STACK_LINE_SIZE;
    if (top > line->address && top <= address)
        line->address = top;
    backtrace->error =
        stub_read_memory(&backtrace->target->stub, line->address, line->bytes,
                         STACK_LINE_SIZE - line->address % STACK_LINE_SIZE, &line->size);
    return address - line->address < line->size ? line : NULL;
}

static bool read_stack(void *context, uint64_t address, void *bytes, size_t size)
{
    struct backtrace *backtrace = context;
    for (size_t done = 0; done < size;) {
        const struct stack_line *line = line_at(backtrace, address + done);
        if (!line)
            return false;
        size_t offset = address + done - line->address;
        size_t part = MIN(size - done, line->size - offset);
        memcpy((uint8_t *)bytes + done, line->bytes + offset, part);
        done += part;
    }
    return true;
}

/* The unwinder stops at an EXC_RETURN, which is no code. The walk goes on from the state there. */
static bool note_exception(void *context, struct registers *registers)
{
    struct backtrace *backtrace = context;
    backtrace->last_state = *registers;
    return false;
}

/* Puts in the state that a Cortex-M's exception interrupted, or says why the stack ends here. */
static bool cross_exception(struct backtrace *backtrace, struct registers *registers)
{
    struct register_file *file = &backtrace->registers;
    uint64_t stack = registers->values[backtrace->target->images.arch->stack_pointer];
    backtrace->end = STACK_OTHER_STACK;
    if (cortex_m_returns_to_process_stack(registers->pc)) {
        if (!backtrace->error)
            backtrace->error = stub_read_register(&backtrace->target->stub, backtrace->thread,
                                                  ROLE_PROCESS_STACK, file);
        if (!register_file_has(file, ROLE_PROCESS_STACK))
            return false;
        stack = file->values[ROLE_PROCESS_STACK];
    }
    if (!cortex_m_pop_frame(registers, stack, read_stack, backtrace))
        return false;
    if (!backtrace->handler_frames) {
        backtrace->handler_frames = backtrace->frames.count;
        backtrace->interrupted = registers->pc;
    }
    return images_at(&backtrace->target->images, registers->pc);
}

static bool find_code(void *context, uint64_t address, struct unwind_code *code)
{
    const struct images *images = context;
    if (overlays_cover(images, address)) {
        const struct target_image *image = images_at(images, address);
        if (image) {
            struct address_range range = image_code_range(image);
            *code = (struct unwind_code){range.start, range.end, image->bias, image->binary,
                                         image->module};
        }
        return image;
    }
    struct code_region region;
    if (!tracker_find_code(images->tracker, images->process, address, &region))
        return false;
    *code =
        (struct unwind_code){region.start, region.end, region.bias, region.binary, region.module};
    return true;
}

/* Whether a walk ends rightly at a frame, and how. Start-up code seldom says that it has no caller,
 * and a handler's unwind information describes it as an ordinary function, which would pass off a
 * stale return address as its caller. In a switch of tasks, the registers may be of either. */
static bool is_last_frame(struct backtrace *backtrace, const struct unwind_frame *frame,
                          enum stack_end *end)
{
    const struct images *images = &backtrace->target->images;
    uint64_t start = 0;
    const struct symbol *function =
        images_function_at(images, frame->pc - frame->is_return, &start);
    if (!function)
        return false;
    *end = STACK_OTHER_STACK;
    vector_for_each(image, &images->list)
        if (start == images_entry(image))
            *end = STACK_COMPLETE;
    if (*end == STACK_COMPLETE ||
        switch_site_at(&backtrace->target->sites, start).flags & SITE_SWITCHER)
        return true;
    if (images->is_cortex_m)
        return false;
    if (!map_find(&backtrace->handlers, start))
        map_add(&backtrace->handlers, start)->value =
            landmark_only_handles_exceptions(images_at(images, start)->binary, function);
    return map_value(&backtrace->handlers, start);
}

/* A scheduler gives a new task a function to return to, which did not call it. */
static bool is_planted(const struct images *images, const struct unwind_frame *frame)
{
    uint64_t start = 0;
    return frame->is_return && images_function_at(images, frame->pc, &start) &&
           start == frame->pc &&
           !images_follow_call(images, images_isa_at(images, start) ?: images->arch->isa, start);
}

static void find_root(struct backtrace *backtrace)
{
    unwind_frame_vector *frames = &backtrace->frames;
    for (size_t i = 0; i < frames->count; i++) {
        enum stack_end end = STACK_COMPLETE;
        if (is_planted(&backtrace->target->images, &frames->items[i]))
            frames->count = i;
        else if (is_last_frame(backtrace, &frames->items[i], &end))
            frames->count = i + 1;
        else
            continue;
        backtrace->end = end;
    }
}

/* Appends the frames from an instruction that was interrupted up to the end of the stack or to an
 * exception frame, and leaves the last state that it came to in `input`. */
static void unwind_part(struct backtrace *backtrace, struct unwind_input *input)
{
    struct images *images = &backtrace->target->images;
    AUTO(vector_deinit) unwind_frame_vector frames = {0};
    backtrace->last_state = (struct registers){0};
    backtrace->end = unwinder_walk(backtrace->unwinder, input,
                                   &(struct code_finder){find_code, images}, &frames);
    input->registers = backtrace->last_state;
    vector_for_each(frame, &frames)
        vector_push(&backtrace->frames, *frame);
}

static void unwind(struct backtrace *backtrace)
{
    struct remote_target *target = backtrace->target;
    const struct arch *arch =
        target->images.is_cortex_m ? arch_of_isa(ISA_THUMB) : target->images.arch;
    struct unwind_input input = {
        .arch = arch,
        .registers = register_file_general(&backtrace->registers, &target->stub.layout, arch),
        .checks_edges = true,
        .read = read_stack,
        .cross_exception = target->images.is_cortex_m ? note_exception : NULL,
        .context = backtrace,
    };
    backtrace->frames.count = backtrace->handler_frames = 0;
    for (int nesting = 0; nesting < NESTING_LIMIT; nesting++) {
        unwind_part(backtrace, &input);
        if (!target->images.is_cortex_m || !cortex_m_is_exception_return(input.registers.pc) ||
            !cross_exception(backtrace, &input.registers))
            break;
    }
    if (!target->stub.features.is_process)
        find_root(backtrace);
}

stack_id backtrace_intern(const struct backtrace *backtrace, size_t skipped)
{
    const struct images *images = &backtrace->target->images;
    struct recording *recording = backtrace->target->session->recording;
    stack_id stack = 0;
    for (size_t i = backtrace->frames.count; i-- > skipped;) {
        const struct unwind_frame *frame = &backtrace->frames.items[i];
        enum location_kind kind = frame->is_return ? LOCATION_RETURN : LOCATION_EXACT;
        location_id location =
            overlays_cover(images, frame->pc)
                ? recording_intern_location(recording, frame->tag, frame->pc - frame->bias, kind)
                : tracker_locate(images->tracker, images->process, frame->pc, kind);
        stack = recording_intern_stack(recording, stack, location);
    }
    return stack;
}

struct error *backtrace_walk(struct backtrace *backtrace, uint64_t thread)
{
    backtrace->thread = thread;
    backtrace->lines_read = 0;
    backtrace->registers = (struct register_file){0};
    TRY(stub_read_registers(&backtrace->target->stub, thread, &backtrace->registers));
    TRY(remote_target_select_overlay(backtrace->target, backtrace->registers.values[ROLE_PC]));
    TRY(image_check_at(backtrace->target, backtrace->registers.values[ROLE_PC]));
    unwind(backtrace);
    return TAKE(backtrace->error);
}
