/* What a thread cannot do in the cache, and does outside it under the recorder's eye. */
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <inttypes.h>

enum {
    REX_W = 0x48,
    OPCODE_FAR_RETURN = 0xcb,
    OPCODE_INTERRUPT_RETURN = 0xcf
};

static void supervise(struct guest *guest, const struct user_regs_struct *registers,
                      uint64_t call_pc)
{
    guest->mode = GUEST_SUPERVISED;
    guest->call_pc = call_pc;
    guest->call_entered = guest->gave_birth = guest->lent_memory = false;
    ptrace(PTRACE_SETREGS, guest->tid, NULL, registers);
    guest_resume(guest, 0);
}

/* Does `iretq` or `lretq` in the registers, if it stays in the same segments. Programs use them to
 * serialize. */
static bool emulate_far_return(const struct code_source *source, struct user_regs_struct *registers)
{
    uint8_t code[2];
    struct {
        uint64_t pc, code_segment, flags, stack_pointer, stack_segment;
    } frame;
    if (!source_peek(source, registers->rip, code, sizeof(code)) || code[0] != REX_W ||
        !source_peek(source, registers->rsp, &frame, sizeof(frame)) ||
        (uint16_t)frame.code_segment != registers->cs)
        return false;
    if (code[1] == OPCODE_FAR_RETURN) {
        registers->rsp += sizeof(frame.pc) + sizeof(frame.code_segment);
    } else if (code[1] == OPCODE_INTERRUPT_RETURN &&
               (uint16_t)frame.stack_segment == registers->ss) {
        registers->eflags = frame.flags;
        registers->rsp = frame.stack_pointer;
    } else {
        return false;
    }
    registers->rip = frame.pc;
    return true;
}

static void make_far_return(struct guest *guest, struct user_regs_struct *registers,
                            const struct position *position)
{
    uint32_t head = log_pass_records(guest, position);
    if (emulate_far_return(&guest->space->source, registers)) {
        uint32_t record[] = {head, space_place_fork(guest->space, guest, registers->rip)};
        log_write(guest, record, sizeof(record));
    } else {
        space_give_up(
            guest->space, guest,
            error_remedy(
                error_create("the far branch at 0x%" PRIx64 " cannot be translated", position->pc),
                "use --engine step"));
    }
    log_stand(guest, registers->rip);
    guest_admit(guest, registers, (struct trace_arrival){0});
}

void guest_run_errand(struct guest *guest, struct user_regs_struct *registers,
                      const struct position *position)
{
    enum errand errand = guest_is_leaving(guest) ? ERRAND_NONE : guest->errand;
    guest->errand = ERRAND_NONE;
    guest->parked = false;
    if (errand == ERRAND_CALL) {
        guest->call_head = log_pass_records(guest, position);
        supervise(guest, registers, position->pc);
    } else if (errand == ERRAND_FAR_RETURN) {
        make_far_return(guest, registers, position);
    } else {
        struct trace_arrival arrival = {.entry = guest_take_out(guest, registers, position)};
        if (errand == ERRAND_FAULT) {
            supervise(guest, registers, 0);
            return;
        }
        /* The unwinder reads them from the thread, if its stream begins here. */
        ptrace(PTRACE_SETREGS, guest->tid, NULL, registers);
        guest_admit(guest, registers, arrival);
    }
}

void guest_handle_call_stop(struct guest *guest)
{
    struct user_regs_struct registers;
    if (guest->mode == GUEST_HELD || ptrace(PTRACE_GETREGS, guest->tid, NULL, &registers))
        return;
    if (guest->mode != GUEST_SUPERVISED || guest->call_entered) {
        if (guest->mode == GUEST_SUPERVISED)
            calls_finish_supervised(guest, &registers);
        log_stand(guest, registers.rip);
        if (restart_is_pending(&registers))
            tracee_interrupt(guest->tid); /* only then does the kernel look at restarting it */
        guest_admit(guest, &registers, (struct trace_arrival){.entry = ENTRY_KERNEL});
        return;
    }
    guest->call_entered = true;
    if (guest->call_pc)
        log_write(guest, &guest->call_head, sizeof(guest->call_head));
    else
        space_give_up(guest->space, guest,
                      error_create("it ran an instruction that footfall does not know"));
    guest_resume(guest, 0);
}
