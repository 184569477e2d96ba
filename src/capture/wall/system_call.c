#include "capture/wall/system_call.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "capture/process/target_memory.h"
#include <string.h>

#define CALL_SITE_LIFETIME (200 * NS_PER_MS)

bool system_call_precedes_pc(const char *name, int64_t number, bool is_unfinished)
{
    return number >= 0 && (is_unfinished || !name || !text_starts_with(name, "execve"));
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

/* Zeroes, which are no call, if the code cannot be read. */
static void read_code_before(uint32_t tid, uint64_t pc, uint8_t code[8])
{
    if (target_memory_read(tid, pc - 8, code, 8) != 8)
        memset(code, 0, 8);
}

static int64_t call_in(const uint8_t code[8], enum isa isa, const struct registers *registers)
{
    if (isa == ISA_X86_64)
        return x86_64_call(code);
    return isa == ISA_AARCH64 ? aarch64_call(code, registers) : -1;
}

int64_t system_call_before(uint32_t tid, enum isa isa, const struct registers *registers)
{
    uint8_t code[8];
    read_code_before(tid, registers->pc, code);
    return call_in(code, isa, registers);
}

string_id system_call_of_sample(struct call_sites *sites, struct recording *recording,
                                const struct perf_sample *sample)
{
    if (!sample->in_kernel || !sample->arch)
        return 0;
    const struct perf_origin *origin = &sample->origin;
    uint64_t pc = sample->registers.pc;
    struct call_site *site = &sites->sites[hash_number(pc) % COUNT_OF(sites->sites)];
    if (site->pid != origin->pid || site->pc != pc || site->good_until < origin->time) {
        *site = (struct call_site){origin->pid, pc, origin->time + CALL_SITE_LIFETIME};
        read_code_before(origin->tid, pc, site->code);
    }
    enum isa isa = sample->arch->isa;
    return recording_intern_string(
        recording, system_call_name(isa, call_in(site->code, isa, &sample->registers)));
}
