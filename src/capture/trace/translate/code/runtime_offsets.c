/*
 * The numbers that runtime.S takes from C. The build compiles this file to assembly, and
 * list-offsets turns each `.set` there into a #define of runtime_offsets.h.
 */
#include "capture/process/call_remainder.h"
#include "capture/trace/translate/code/layout.h"
#include "recording/trace/stamp.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define DEFINE(name, value) __asm__(".set runtime_number_" name ", %c0" : : "i"(value))
#define CONSTANT(name) DEFINE(#name, name)
#define OFFSET(name, type, field) DEFINE(#name, offsetof(struct type, field))
#define STATE(name, field) OFFSET(STATE_##name, shared_state, field)
#define CONTROL(name, field) OFFSET(CONTROL_##name, space_control, field)

static __attribute__((used)) void define_numbers(void)
{
    STATE(RAX, rax);
    STATE(RCX, rcx);
    STATE(RDX, rdx);
    STATE(RSI, rsi);
    STATE(RDI, rdi);
    STATE(R10, r10);
    STATE(R11, r11);
    STATE(FLAGS, flags);
    STATE(LOG, log);
    STATE(LIMIT, limit);
    STATE(BORROWED, borrowed);
    STATE(PC, pc);
    STATE(RESUME, resume);
    STATE(PHASE, phase);
    STATE(STUB, stub);
    STATE(ASKING, asking);
    STATE(ASLEEP, asleep);
    STATE(IN_KERNEL, in_kernel);
    STATE(SLOT, slot);
    STATE(CALL_NUMBER, call_number);
    STATE(CALL_TIME, call_time);
    STATE(CALL_LOG, call_log);
    STATE(PAUSED, paused);
    STATE(PAUSE_BEGAN, pause_began);
    STATE(ENDS_PAUSE, ends_pause);
    STATE(CALL_BEGAN, call_began);
    STATE(COLD_COUNT, cold_count);
    STATE(COLD, cold);
    STATE(FRAME_PC, frame_pc);
    STATE(SELF, self);
    STATE(CONTROL, control);
    STATE(TABLE, table);
    STATE(ASKS_ALWAYS, asks_always);
    CONTROL(OWNER, owner);
    CONTROL(SPINS, spins);
    CONTROL(START, start);
    CONTROL(END, end);
    CONTROL(CALL_CLASSES, call_classes);
    CONTROL(ASLEEP, asleep);
    CONTROL(REQUESTS, requests);
    CONTROL(PENDING, pending);
    OFFSET(MESSAGE_VECTOR, msghdr, msg_iov);
    OFFSET(MESSAGE_VECTOR_COUNT, msghdr, msg_iovlen);
    OFFSET(IOVEC_LENGTH, iovec, iov_len);
    DEFINE("IOVEC_SIZE", sizeof(struct iovec));
    CONSTANT(SYSTEM_CALL_LENGTH);
    CONSTANT(LOG_KERNEL);
    CONSTANT(STAMP_SYSTEM_CALL);
    CONSTANT(STAMP_SUBJECT_SHIFT);
    DEFINE("CALL_STAMP_SIZE", sizeof(struct system_call_stamp));
    OFFSET(CALL_STAMP_TIME, system_call_stamp, time);
    OFFSET(CALL_STAMP_PAUSED, system_call_stamp, paused);
    OFFSET(CALL_STAMP_DURATION, system_call_stamp, duration);
    OFFSET(CALL_STAMP_RESULT, system_call_stamp, result);
    CONSTANT(FUTEX_WAIT);
    CONSTANT(FUTEX_WAKE);
    CONSTANT(FUTEX_OWNER_DIED);
    CONSTANT(MAP_FIXED);
    CONSTANT(MSG_WAITALL);
    CONSTANT(O_ACCMODE);
}
