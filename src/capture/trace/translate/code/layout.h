/*
 * What translated code, runtime.S and the recorder agree on.
 *
 * Translated code keeps two registers for itself: r11 points at the last byte of the thread's log,
 * and r10 is scratch. The program's values of both live in the thread's state, at %gs, and are
 * swapped in around the few instructions that name them.
 *
 * The target can write all of this memory, so the recorder checks whatever it reads from it.
 */
#pragma once

/* An unlikely one, by which a %gs base can be told from any that a program set. */
#define STATE_PLACE_IN_PAGE 704
/* Set in `self` once the thread has gone native without the recorder. */
#define STATE_ABANDONED 1

#define COLD_RANGE_LIMIT 6
#define CALL_NUMBER_LIMIT 512
#define THREAD_LIMIT 24576 /* so that the control block fits in a page */

/* How the runtime treats each system call. */
#define CALL_PLAIN 0
#define CALL_ASK_FIRST 1
#define CALL_SIGRETURN 2
#define CALL_MAPS 3   /* mmap: it matters only with MAP_FIXED */
#define CALL_REMAPS 4 /* it changes the mappings of rsi bytes at rdi */
#define CALL_ASK_AFTER 5
/* These matter if they open for writing, by the flags in rsi or in rdx. */
#define CALL_OPENS 6
#define CALL_OPENS_AT 7
/* These matter if they transfer less than they were given: the receiving ones with MSG_WAITALL. */
#define CALL_RECEIVES 8
#define CALL_WRITES 9
#define CALL_RECEIVES_MESSAGE 10
#define CALL_SENDS_MESSAGE 11
#define CALL_WRITES_VECTOR 12

/* Where a thread stands while its registers are in its state. */
#define PHASE_RESUME 0      /* at `resume`, an address in the cache */
#define PHASE_CALL 1        /* before the system call at `pc`, which may go ahead */
#define PHASE_BEFORE_CALL 2 /* the same, but it has not been allowed yet */
#define PHASE_RETURNED 3    /* after that call, with its return not yet logged */
#define PHASE_SIGRETURNED 4 /* at `frame_pc`, by way of rt_sigreturn */
#define PHASE_STUB 5        /* at the stub `stub` */
#define PHASE_LOOKUP 6      /* an indirect branch went to `pc`, and the log lacks its fork */
#define PHASE_PARKED 7      /* at `pc`, with everything logged */
#define PHASE_COUNT 8
/* For marks in the runtime only: the state's `phase` tells, or r10 holds the stub or the pc. */
#define PHASE_AS_STORED 8
#define PHASE_STUB_IN_R10 9
#define PHASE_LOOKUP_IN_R10 10

/* Where the program's registers are at some instruction of generated code. With none of these, r10
 * and r11 are in the state and the rest are in the CPU. */
#define HELD_R10_LIVE 0x01
#define HELD_R11_LIVE 0x02
#define HELD_LOG_SAVED 0x04 /* the log pointer is in the state, not in r11 */
#define HELD_RCX_SAVED 0x08
#define HELD_RAX_SAVED 0x10
#define HELD_ARGUMENTS_SAVED 0x20 /* rdx, rsi and rdi */
#define HELD_FLAGS_SAVED 0x40
#define HELD_FRAME_PATCHED 0x80 /* the signal frame's pc is in `frame_pc` */

/* A portable address has this in its top 16 bits, then a module's index, then 32 bits of offset.
 * The cache has the start of each module in a table after the runtime. See cached_modules.h. */
#define PORTABLE_TAG 0x4000
#define CACHED_MODULE_LIMIT 256
#define MODULE_STARTS 2048

/* A stub is `mov r10d, its offset`, a jump to the runtime, and the program's pc, portable. */
#define STUB_SIZE 20
#define STUB_PC 12

/* From the stack pointer at rt_sigreturn to the frame's saved rip. */
#define SIGNAL_FRAME_PC 168

#ifndef __ASSEMBLER__

#include "base/common.h"

struct shared_state {
    uint64_t rax, rcx, rdx, rsi, rdi, r10, r11;
    uint64_t flags; /* as `lahf; seto al` leave them in ax */
    uint64_t log;   /* r11, while that holds something else */
    uint64_t limit; /* with the log pointer here or past it, the thread asks; 0 has it ask soon */
    uint64_t borrowed; /* a register lent to a far rip-relative operand */
    uint64_t pc, resume;
    uint32_t phase, stub;
    uint32_t asking; /* a futex: the thread sets it, and the recorder clears it to answer */
    uint32_t asleep;
    uint32_t in_kernel; /* it will look at `limit` before it next runs code in the cache */
    uint32_t slot;
    uint64_t call_number;
    uint64_t call_time;   /* by rdtsc, when the program made the call */
    uint64_t call_log;    /* the log is whole records up to this byte */
    uint64_t paused;      /* ticks that footfall has held it up for: see control/timing.h */
    uint64_t pause_began; /* or 0 */
    uint64_t ends_pause;  /* it waits in the runtime, and will add the pause when it goes on */
    uint64_t call_began;  /* `call_time` less `paused`; 0 once the call has its stamp */
    uint64_t cold_count;  /* of the ranges whose pages it touches before its pause ends */
    struct cold_range {
        uint64_t start, end;
    } cold[COLD_RANGE_LIMIT];
    uint64_t frame_pc;
    uint64_t self, control;
    uint64_t table;       /* the lookup table's address, in words */
    uint64_t asks_always; /* before every system call */
};

/* One for each address space. */
struct space_control {
    uint32_t owner;      /* a robust futex: the kernel marks it when the recorder dies */
    uint32_t spins;      /* how long a thread spins for an answer before it sleeps */
    uint64_t start, end; /* of the mapping that holds this and the cache */
    _Alignas(64) uint8_t call_classes[CALL_NUMBER_LIMIT];
    uint32_t asleep;                     /* the recorder is, so a request needs a futex wake */
    _Alignas(64) uint32_t requests;      /* a futex that counts them */
    uint64_t pending[THREAD_LIMIT / 64]; /* a bit for each slot that asks */
};

/* Where a field is, from %gs. runtime.S gets these from runtime_offsets.c. */
#define STATE_OFFSET(field) offsetof(struct shared_state, field)

/* From `offset` in the runtime up to the next mark. */
struct runtime_mark {
    uint16_t offset;
    uint8_t phase, held;
};

/* runtime.S, which is data to the recorder. It is copied to the start of each cache. */
extern const uint8_t runtime_start[], runtime_stub[], runtime_stale[], runtime_lookup[],
    runtime_miss[], runtime_system_call[], runtime_returned[], runtime_wait[], runtime_end[];
extern const struct runtime_mark runtime_marks[], runtime_marks_end[];

static inline uint32_t runtime_offset(const uint8_t *label)
{
    return (uint32_t)((uintptr_t)label - (uintptr_t)runtime_start);
}

#endif
