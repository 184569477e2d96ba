/* A byte that chooses the CPU, an address, and code without call frame information. */
#include "unwind/landmarks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint8_t *bytes_at(const void *context, uint64_t address, size_t *available)
{
    struct cursor code = *(const struct cursor *)context;
    cursor_bytes(&code, address);
    *available = cursor_remaining(&code);
    return *available ? code.next : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const enum isa choices[] = {ISA_X86_64, ISA_I386, ISA_AARCH64};
    struct cursor input = cursor_over(data, size);
    const struct arch *arch = arch_of_isa(choices[cursor_u8(&input) % COUNT_OF(choices)]);
    uint64_t address = cursor_u8(&input);
    struct code_view code = {arch, code_reader_of(arch), bytes_at, &input};
    code_rule_from_return(&code, (struct address_range){0}, address,
                          landmark_follows_call(&code, address), &(struct frame_rule){0});
    code_rule_from_entry(&code, 0, address, arch->frame_pointer, &(struct frame_rule){0});
    code_rule_near_edge(&code, address, &(struct frame_rule){0});
    code_rule_from_next_calls(&code, address, 64, &(struct frame_rule){0});
    code.reader->signal_rule(arch, input.next, cursor_remaining(&input), &(struct frame_rule){0});
    landmark_is_process_entry(&code, 0, address);
    landmark_is_thread_entry(&code, address);
    landmark_is_coroutine_entry(&code, address);
    return 0;
}
