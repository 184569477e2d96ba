#include "capture/trace/translate/control/timing.h"

#include "capture/process/interrupted_call.h"
#include "capture/process/target_memory.h"
#include "capture/trace/translate/code/generate.h"
#include "capture/trace/translate/code/stamps.h"
#include "capture/trace/translate/control/space.h"
#include "recording/trace/stamp.h"
#include <errno.h>
#include <x86intrin.h>

void timing_note_stop(const struct translated_thread *thread)
{
    if (thread->state && !thread->state->pause_began)
        thread->state->pause_began = __rdtsc();
}

/* When the thread last ran. */
static uint64_t last_ticks(const struct shared_state *state)
{
    return state->pause_began ?: __rdtsc();
}

void timing_note_restart(const struct translated_thread *thread)
{
    struct shared_state *state = thread->state;
    state->call_began = state->call_began ?: last_ticks(state) - state->paused;
    state->ends_pause = false;
}

void timing_stamp_moment(struct translated_thread *thread)
{
    if (!space_translator(thread->space)->timed)
        return;
    struct time_stamp stamp = {stamp_head(STAMP_MOMENT, 0, sizeof(stamp)),
                               last_ticks(thread->state), thread->state->paused};
    log_write(&thread->log, &stamp, sizeof(stamp));
}

/* False if the thread has made no call that lacks its stamp. */
static bool end_system_call(struct shared_state *state, uint64_t result,
                            struct system_call_stamp *stamp)
{
    uint64_t ticks = last_ticks(state), began = state->call_began;
    *stamp = (struct system_call_stamp){
        stamp_head(STAMP_SYSTEM_CALL, (uint32_t)state->call_number, sizeof(*stamp)), ticks,
        state->paused, ticks - state->paused - began, result};
    state->call_began = 0;
    return began;
}

void timing_stamp_system_call(struct translated_thread *thread, uint64_t result)
{
    struct system_call_stamp stamp;
    if (end_system_call(thread->state, result, &stamp))
        log_write(&thread->log, &stamp, sizeof(stamp));
}

void timing_stamp_interrupted_call(struct translated_thread *thread,
                                   const struct user_regs_struct *registers)
{
    if (thread->delivery.position.standing == STANDING_AFTER_CALL)
        timing_stamp_system_call(thread, interrupted_call_will_restart(registers) ? (uint64_t)-EINTR
                                                                                  : registers->rax);
    thread->state->call_began = 0;
}

void timing_append_system_call(struct translated_thread *thread)
{
    struct system_call_stamp stamp;
    if (end_system_call(thread->state, thread->state->rax, &stamp))
        log_append(&thread->log, &stamp, sizeof(stamp));
}

static void append_text(struct translated_thread *thread, uint32_t argument, uint64_t address)
{
    char text[TIMED_TEXT_LIMIT + 1];
    size_t size = target_memory_read(thread->tid, address, text, sizeof(text));
    size_t length = strnlen(text, size);
    struct text_stamp stamp = {stamp_head(STAMP_TEXT, argument, sizeof(stamp)),
                               (uint16_t)MIN(length, TIMED_TEXT_LIMIT),
                               length < size            ? TEXT_WHOLE
                               : length == sizeof(text) ? TEXT_TOO_LONG
                                                        : TEXT_UNREADABLE};
    memcpy(stamp.text, text, stamp.length);
    log_append(&thread->log, &stamp, sizeof(stamp));
}

void timing_serve_entry(struct translated_thread *thread, uint64_t pc, unsigned length)
{
    struct translated_space *space = thread->space;
    const struct log_buffer *buffer = &thread->log.buffer;
    size_t size = (length + 1) * (size_t)LOG_WORD_SIZE;
    uint64_t start = thread->state->log + 1 - size - buffer->remote;
    if (start > buffer->size + LOG_SLACK - size)
        return;
    union stamp stamp = {0};
    memcpy(&stamp, buffer->local + start, size);
    stamps_add_return(&space->stamps, &space->cache, stamp.entry.return_address);
    const struct timed_symbol *symbol = map_pointer(&space->stamps.entries, pc);
    for (uint32_t i = 0; symbol && thread->log.recorded && i < symbol->places.count; i++)
        if (symbol->places.arguments[i].is_string && stamp.entry.arguments[i])
            append_text(thread, i, stamp.entry.arguments[i]);
}
