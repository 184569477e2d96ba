#include "capture/remote/backtrace.h"

#include "binary/symbols.h"
#include "capture/remote/cortex_m.h"
#include "capture/remote/image_check.h"
#include <string.h>

/* The target stays halted for as long as a walk reads. */
enum {
    LINES_READ_LIMIT = 2048,
    HANDLER_SIZE_LIMIT = 1 << 16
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

static bool cross_exception(void *context, struct registers *registers)
{
    struct backtrace *backtrace = context;
    struct register_file *file = &backtrace->registers;
    if (!cortex_m_is_exception_return(registers->pc) || backtrace->error)
        return false;
    uint64_t stack = registers->values[backtrace->target->images.arch->stack_pointer];
    if (cortex_m_returns_to_process_stack(registers->pc)) {
        backtrace->error = stub_read_register(&backtrace->target->stub, backtrace->thread,
                                              ROLE_PROCESS_STACK, file);
        backtrace->needs_process_stack = !register_file_has(file, ROLE_PROCESS_STACK);
        if (backtrace->needs_process_stack)
            return false;
        stack = file->values[ROLE_PROCESS_STACK];
    }
    return cortex_m_pop_frame(registers, stack, read_stack, backtrace);
}

static bool find_code(void *context, uint64_t address, struct unwind_code *code)
{
    const struct images *images = context;
    struct code_region region;
    if (!tracker_find_code(images->tracker, images->process, address, &region))
        return false;
    *code =
        (struct unwind_code){region.start, region.end, region.bias, region.binary, region.module};
    return true;
}

/* Whether a function leaves only by returning from an exception. */
static bool only_handles_exceptions(const struct images *images, uint64_t start, uint64_t size)
{
    size_t available = 0;
    const uint8_t *bytes = images_code_at(images, start, &available);
    const struct arch *arch = arch_of_isa(images_isa_at(images, start)) ?: images->arch;
    struct instruction instruction;
    bool handles = false;
    size = MIN(MIN(size, available), HANDLER_SIZE_LIMIT);
    for (size_t i = 0; i < size && arch->decode(bytes + i, size - i, start + i, &instruction);
         i += instruction.length) {
        if (instruction.kind == INSTRUCTION_RETURN)
            return false;
        handles |= instruction.kind == INSTRUCTION_EXCEPTION_RETURN;
    }
    return handles;
}

/* Whether a walk ends rightly at a frame, and how. Start-up code seldom says that it has no caller,
 * and a handler's unwind information describes it as an ordinary function, which would pass off a
 * stale return address as its caller. */
static bool is_last_frame(struct backtrace *backtrace, const struct unwind_frame *frame,
                          enum stack_end *end)
{
    const struct images *images = &backtrace->target->images;
    uint64_t address = frame->pc - frame->is_return;
    const struct target_image *image = images_at(images, address);
    const struct symbol *function =
        image ? binary_function_at(image->binary, address - image->bias) : NULL;
    if (!function)
        return false;
    uint64_t start = function->address + image->bias;
    *end = start == images_entry(image) ? STACK_COMPLETE : STACK_OTHER_STACK;
    if (*end == STACK_COMPLETE || images->is_cortex_m)
        return *end == STACK_COMPLETE;
    if (!map_find(&backtrace->handlers, start))
        map_add(&backtrace->handlers, start)->value =
            only_handles_exceptions(images, start, function->size);
    return map_value(&backtrace->handlers, start);
}

static void unwind(struct backtrace *backtrace)
{
    struct remote_target *target = backtrace->target;
    const struct arch *arch =
        target->images.is_cortex_m ? arch_of_isa(ISA_THUMB) : target->images.arch;
    struct unwind_input input = {
        .arch = arch,
        .registers = register_file_general(&backtrace->registers, &target->stub.layout, arch),
        .read = read_stack,
        .cross_exception = target->images.is_cortex_m ? cross_exception : NULL,
        .context = backtrace,
    };
    backtrace->needs_process_stack = false;
    backtrace->end =
        unwinder_walk(backtrace->unwinder, &input,
                      &(struct code_finder){find_code, &target->images}, &backtrace->frames);
    if (backtrace->needs_process_stack)
        backtrace->end = STACK_OTHER_STACK;
    enum stack_end end = STACK_COMPLETE;
    for (size_t i = 0; i < backtrace->frames.count && !target->stub.features.is_process; i++)
        if (is_last_frame(backtrace, &backtrace->frames.items[i], &end)) {
            backtrace->frames.count = i + 1;
            backtrace->end = end;
        }
}

struct error *backtrace_walk(struct backtrace *backtrace, uint64_t thread)
{
    backtrace->thread = thread;
    backtrace->lines_read = 0;
    backtrace->registers = (struct register_file){0};
    TRY(stub_read_registers(&backtrace->target->stub, thread, &backtrace->registers));
    TRY(image_check_at(backtrace->target, backtrace->registers.values[ROLE_PC]));
    unwind(backtrace);
    return TAKE(backtrace->error);
}
