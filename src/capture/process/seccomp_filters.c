#include "capture/process/seccomp_filters.h"

#include "base/file.h"
#include "base/memory.h"
#include <errno.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

void filters_deinit(struct filters *filters)
{
    vector_for_each(program, &filters->programs)
        free(program->code);
    vector_deinit(&filters->programs);
}

void filters_add(struct filters *filters, const struct sock_filter *code, size_t length)
{
    size_t size = length * sizeof(*code);
    vector_for_each(program, &filters->programs)
        if (program->length == length && !memcmp(program->code, code, size))
            return;
    vector_push(&filters->programs, (struct filter_program){memory_copy(code, size), length});
}

void filters_copy(struct filters *to, const struct filters *from)
{
    vector_for_each(program, &from->programs)
        filters_add(to, program->code, program->length);
}

static long status_number(const char *status, const char *key, long otherwise)
{
    const char *line = status ? strstr(status, key) : NULL;
    return line ? strtol(line + strlen(key), NULL, 10) : otherwise;
}

struct error *filters_read(struct filters *filters, uint32_t tid)
{
    AUTO_FREE char *theirs = file_read_text("/proc/%u/status", tid);
    AUTO_FREE char *ours = file_read_text("/proc/self/status");
    if (!theirs)
        return error_errno(errno, "cannot tell whether it has a seccomp filter");
    long mode = status_number(theirs, "\nSeccomp:", 0);
    long own_mode = status_number(ours, "\nSeccomp:", 0);
    if (mode == SECCOMP_MODE_STRICT)
        return error_create("it runs in seccomp's strict mode");
    /* As many as footfall has itself are taken to be those of a container that both run in. */
    if (status_number(theirs, "\nSeccomp_filters:", mode) ==
            status_number(ours, "\nSeccomp_filters:", own_mode) ||
        !mode)
        return NULL;
    AUTO_FREE struct sock_filter *code = memory_allocate(BPF_MAXINSNS, sizeof(*code));
    for (size_t index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, code);
        if (length < 0 && errno == ENOENT)
            return NULL;
        if (length < 0)
            return error_remedy(
                error_errno(errno, "it has a seccomp filter that footfall cannot read"),
                "run footfall as root, or have it start the program");
        filters_add(filters, code, (size_t)length);
    }
}

static uint32_t calculate(unsigned operation, uint32_t left, uint32_t right)
{
    switch (operation) {
    case BPF_ADD:
        return left + right;
    case BPF_SUB:
        return left - right;
    case BPF_MUL:
        return left * right;
    case BPF_DIV:
        return right ? left / right : 0;
    case BPF_AND:
        return left & right;
    case BPF_OR:
        return left | right;
    case BPF_XOR:
        return left ^ right;
    case BPF_LSH:
        return left << (right & 31);
    case BPF_RSH:
        return left >> (right & 31);
    default:
        return -left;
    }
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t left, uint32_t right)
{
    switch (BPF_OP(step->code)) {
    case BPF_JA:
        return step->k;
    case BPF_JEQ:
        return left == right ? step->jt : step->jf;
    case BPF_JGT:
        return left > right ? step->jt : step->jf;
    case BPF_JGE:
        return left >= right ? step->jt : step->jf;
    default:
        return left & right ? step->jt : step->jf;
    }
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *call,
                     const uint32_t *memory)
{
    uint32_t word = 0;
    switch (BPF_MODE(step->code)) {
    case BPF_ABS:
        if (step->k <= sizeof(*call) - sizeof(word))
            memcpy(&word, (const uint8_t *)call + step->k, sizeof(word));
        return word;
    case BPF_MEM:
        return memory[step->k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof(*call);
    default:
        return step->k;
    }
}

uint32_t filter_run(const struct filter_program *program, const struct seccomp_data *call)
{
    uint32_t accumulator = 0, index = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t next = 0; next < program->length; next++) {
        const struct sock_filter *step = &program->code[next];
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? index : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            accumulator = load(step, call, memory);
            break;
        case BPF_LDX:
            index = load(step, call, memory);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[step->k % BPF_MEMWORDS] = BPF_CLASS(step->code) == BPF_ST ? accumulator : index;
            break;
        case BPF_ALU:
            if (BPF_OP(step->code) == BPF_DIV && !operand)
                return SECCOMP_RET_KILL_THREAD;
            accumulator = calculate(BPF_OP(step->code), accumulator, operand);
            break;
        case BPF_JMP:
            next += jump_distance(step, accumulator, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step->code) == BPF_A ? accumulator : step->k;
        default:
            if (BPF_MISCOP(step->code) == BPF_TAX)
                index = accumulator;
            else
                accumulator = index;
        }
    }
    return SECCOMP_RET_KILL_THREAD;
}

bool filters_allow(const struct filters *filters, long number, const uint64_t arguments[6])
{
    struct seccomp_data call = {.nr = (int)number, .arch = AUDIT_ARCH_X86_64};
    memcpy(call.args, arguments, sizeof(call.args));
    vector_for_each(program, &filters->programs) {
        uint32_t action = filter_run(program, &call) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
    return true;
}

bool filters_allow_runtime(const struct filters *filters)
{
    const uint64_t pointer = UINT64_C(1) << 46;
    return filters_allow(filters, SYS_futex, (uint64_t[6]){pointer, FUTEX_WAIT, 1, pointer}) &&
           filters_allow(filters, SYS_futex, (uint64_t[6]){pointer, FUTEX_WAKE, 1}) &&
           filters_allow(filters, SYS_restart_syscall, (uint64_t[6]){0});
}
