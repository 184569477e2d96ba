/* The memory of a process with CPython or HotSpot. The input repeats through all low addresses. */
#include "capture/runtime/hotspot.h"
#include "capture/runtime/python.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct {
    const uint8_t *bytes;
    size_t size;
} image;

static size_t gather(uint32_t tid, const struct iovec *into, const struct iovec *from, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count && (uintptr_t)from[i].iov_base >> 63 == 0; i++) {
        for (size_t j = 0; j < into[i].iov_len; j++)
            ((uint8_t *)into[i].iov_base)[j] =
                image.bytes[((uintptr_t)from[i].iov_base + j) % image.size];
        total += into[i].iov_len;
    }
    return total;
}

static void read_python(const struct python_layout *layout)
{
    struct runtime *python = python_create(gather, layout, 0, 0);
    struct runtime_stack stack = {0};
    python->kind->read_stack(python, 1, (struct address_range){0, UINT64_MAX}, &stack);
    vector_for_each(frame, &stack.frames)
        python->kind->line_of(frame->function, frame->position);
    python->kind->lock_at(python, layout->runtime.gil, &(uint32_t){0});
    vector_deinit(&stack.frames);
    python->kind->close(python);
}

static void read_hotspot(uint64_t pc, bool is_return)
{
    struct hotspot_layout layout = {0};
    uint64_t *offsets = &layout.heaps;
    for (size_t i = 0; i < offsetof(struct hotspot_layout, frame_complete_is_short) / 8; i++)
        offsets[i] = 8 * i;
    struct runtime *jvm = hotspot_create(gather, &layout);
    memory_cache_refresh(&jvm->memory, 1);
    struct unwind_input input = {arch_of_isa(ISA_X86_64), .registers = {.pc = pc, .known = 0xffff},
                                 .stack = image.bytes, .stack_size = image.size};
    struct frame_state state = {&input, input.registers, .word_mask = UINT64_MAX};
    jvm->kind->find_rule(jvm, &state, is_return, &(struct frame_rule){RULE_FROM_CODE});
    jvm->kind->function_of(jvm, &input,
                           &(struct unwind_frame){pc, .frame_pointer = 64, .is_return = is_return});
    jvm->kind->close(jvm);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < 3)
        return 0;
    image.bytes = bytes + 2;
    image.size = size - 2;
    const struct python_layout *layout = python_layout_of_version(3, 10 + bytes[0] % 8);
    if (layout)
        read_python(layout);
    else
        read_hotspot(bytes[1], bytes[0] & 8);
    return 0;
}
