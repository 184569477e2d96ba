#include "capture/wall/system_call.h"

#include "base/cursor.h"
#include "capture/process/target_memory.h"

static const char *const native_names[] = {
#include "src/capture/wall/system_calls_native.h"
};

static const char *const i386_names[] = {
#if defined(__x86_64__)
#include "src/capture/wall/system_calls_i386.h"
#else
    NULL,
#endif
};

const char *system_call_name(enum isa isa, int64_t number)
{
    if (isa == ISA_I386)
        return (uint64_t)number < COUNT_OF(i386_names) ? i386_names[number] : NULL;
    return isa != ISA_ARM && (uint64_t)number < COUNT_OF(native_names) ? native_names[number]
                                                                       : NULL;
}

static int64_t x86_64_call(const uint8_t code[8])
{
    if (code[6] != 0x0f || code[7] != 0x05) /* syscall */
        return -1;
    if (code[4] == 0x31 && code[5] == 0xc0) /* xor %eax, %eax */
        return 0;
    struct cursor operand = cursor_over(code + 2, 4);
    return code[1] == 0xb8 ? (int64_t)cursor_u32(&operand) : -1; /* mov $N, %eax */
}

static int64_t aarch64_call(const uint8_t code[8], const struct registers *registers)
{
    enum {
        X8 = 8
    };
    struct cursor instruction = cursor_over(code + 4, 4);
    if (cursor_u32(&instruction) != 0xd4000001 || !(registers->known >> X8 & 1)) /* svc #0 */
        return -1;
    return (int64_t)registers->values[X8];
}

int64_t system_call_before(uint32_t tid, enum isa isa, const struct registers *registers)
{
    uint8_t code[8];
    if (target_memory_read(tid, registers->pc - sizeof(code), code, sizeof(code)) != sizeof(code))
        return -1;
    if (isa == ISA_X86_64)
        return x86_64_call(code);
    return isa == ISA_AARCH64 ? aarch64_call(code, registers) : -1;
}

string_id system_call_of_sample(struct recording *recording, const struct perf_sample *sample)
{
    if (!sample->in_kernel || !sample->arch)
        return 0;
    enum isa isa = sample->arch->isa;
    int64_t number = system_call_before(sample->origin.tid, isa, &sample->registers);
    return recording_intern_string(recording, system_call_name(isa, number));
}
