/*
 * The memory that footfall shares with its plugin inside QEMU. The plugin describes each block
 * once, as QEMU translates it, and then logs the block's number each time that a CPU begins it.
 * When a ring is full the CPU waits, so nothing is dropped. footfall trusts none of it.
 */
#pragma once

#include "recording/remote/rtos_layout.h"
#include <stdalign.h>
#include <stdint.h>

enum {
    SHARED_LOG_VERSION = 3,
    SHARED_CPU_LIMIT = 256,
    SHARED_RING_WORDS = 1 << 19,
    SHARED_TIME_INTERVAL = 1024, /* at most so many blocks lie between two times */
    SHARED_PAYLOAD_LIMIT = 1 << 14,
    SHARED_WATCH_LIMIT = 1 << 16,
    SHARED_OVERLAY_LIMIT = 1 << 12,
    SHARED_PAGE_SIZE = 1024, /* the smallest that QEMU has */
    NEWEST_PLUGIN_API = 7,
};

/* For a command that starts QEMU: the argument of -plugin. The plugin is then also preloaded. */
#define SHARED_OPTION_VARIABLE "FOOTFALL_QEMU_PLUGIN"

/* A word in a CPU's ring is a block's number, counted from 0, or one of these tags and a value. */
#define SHARED_CUT UINT32_C(0x80000000)   /* the last block was left early: see `progress` */
#define SHARED_END UINT32_C(0xa0000000)   /* the thread exited, and another may use the ring */
#define SHARED_TIME UINT32_C(0xc0000000)  /* microseconds since the last, or since start_time */
#define SHARED_EVENT UINT32_C(0xe0000000) /* an enum shared_event; its struct follows */
#define SHARED_VALUE UINT32_C(0x1fffffff)

/* The low half of `progress` counts up to 0 as the block's instructions begin. The high half counts
 * accesses by blocks of one instruction: QEMU redoes an access to a device in such a block, which
 * it tells no plugin of. A cut's value has the instructions that did not begin, and this flag. */
#define SHARED_ACCESS (UINT64_C(1) << 32)
#define SHARED_CUT_REDONE UINT32_C(0x10000)

/* The count cannot tell whether the last instruction completed. So a block that may end in a load
 * or store begins this much lower, which that access makes up for. Else the cut has this flag. */
#define SHARED_AWAITS_ACCESS UINT32_C(0x10000)
#define SHARED_CUT_NO_ACCESS UINT32_C(0x20000)

static inline uint32_t shared_cut_value(uint64_t progress)
{
    if (!(uint16_t)progress)
        return SHARED_CUT_NO_ACCESS;
    return (uint16_t)-progress | (progress >> 32 ? SHARED_CUT_REDONE : 0);
}

enum shared_event {
    EVENT_SAVE,      /* a uint64_t: the physical address that a register was saved at */
    EVENT_RESTORE,   /* struct shared_restore */
    EVENT_REGISTERS, /* struct shared_registers */
};

struct shared_restore {
    uint64_t address;  /* physical; 0 for WATCH_START */
    uint64_t sequence; /* counts these events on all CPUs together, since tasks move between them */
    char task_name[TASK_NAME_SIZE];
};

/* Before a block that may begin a handler: a new one, or a WATCH_TRAP_ENTRY. QEMU describes no
 * block at an address that it cannot fetch, so only these tell where a bad branch went. */
struct shared_registers {
    uint64_t values[32]; /* as GDB numbers them */
    uint64_t status;     /* 32-bit ARM's cpsr or xpsr */
    uint8_t stack[32];   /* the bytes at the stack pointer */
};

enum watch_kind {
    WATCH_SAVE = 1 << 0,
    WATCH_RESTORE = 1 << 1,
    WATCH_START = 1 << 2,
    WATCH_TRAP_ENTRY = 1 << 3,
};

/* An instruction that is to give an event: see recording/remote/switch_sites.h. */
struct shared_watch {
    uint64_t address;
    uint8_t kinds, offset;
};

struct shared_ring {
    alignas(128) uint64_t head; /* words ever written */
    uint64_t progress;
    alignas(128) uint64_t tail; /* words ever read */
    alignas(128) uint32_t words[SHARED_RING_WORDS];
};

enum shared_record_kind {
    RECORD_BLOCK, /* the payload is `detail` lengths, then the code */
    RECORD_FILE,  /* user mode: `address` holds the byte at offset `detail` of the file named */
    RECORD_PAGE,  /* the bytes from `address` on, around the next block, which is in an overlay */
};

/* In the ring of descriptions. The payload follows, padded to a whole word. */
struct shared_record {
    uint32_t kind, payload_size;
    uint64_t address, detail;
};

enum plugin_state {
    PLUGIN_ABSENT,
    PLUGIN_READY,
    PLUGIN_UNKNOWN_API
};

struct shared_log {
    /* From footfall. */
    uint32_t version;
    int32_t recorder_pid;
    uint64_t start_time;
    uint32_t closed; /* it reads no more, so nothing is to wait */
    struct rtos_layout rtos;
    uint32_t watch_count, overlay_count;
    struct shared_watch watches[SHARED_WATCH_LIMIT]; /* by address */
    struct {
        uint64_t start, end;
    } overlays[SHARED_OVERLAY_LIMIT];

    /* From the plugin. */
    uint32_t state; /* enum plugin_state; the next three are set before it */
    uint32_t api_version, is_system;
    char target_name[32];
    uint32_t cpu_count;
    uint32_t untraced_cpus, untraced_children, untraced_emulators;
    int32_t emulator_pid; /* of the one QEMU that writes here */
    uint64_t restores;    /* the next shared_restore.sequence */

    struct shared_ring descriptions;
    struct shared_ring cpus[SHARED_CPU_LIMIT];
};
