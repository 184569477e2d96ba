/*
 * The memory that footfall shares with its plugin inside QEMU. The plugin describes each block
 * once, as QEMU translates it, and then logs the block's number each time that a CPU begins it.
 * When a ring is full the CPU waits, so nothing is dropped. footfall trusts none of it.
 */
#pragma once

#include <stdalign.h>
#include <stdint.h>

enum {
    SHARED_LOG_VERSION = 2,
    SHARED_CPU_LIMIT = 256,
    SHARED_RING_WORDS = 1 << 19,
    SHARED_TIME_INTERVAL = 1024, /* at most so many blocks lie between two times */
    SHARED_PAYLOAD_LIMIT = 1 << 14,
    NEWEST_PLUGIN_API = 6,
};

/* A word in a CPU's ring is a block's number, counted from 0, or one of these tags and a value. */
#define SHARED_CUT UINT32_C(0x80000000)  /* the last block was left early: see `progress` */
#define SHARED_END UINT32_C(0xa0000000)  /* the thread exited, and another may use the ring */
#define SHARED_TIME UINT32_C(0xc0000000) /* microseconds since the last, or since start_time */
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

struct shared_ring {
    alignas(128) uint64_t head; /* words ever written */
    uint64_t progress;
    alignas(128) uint64_t tail; /* words ever read */
    alignas(128) uint32_t words[SHARED_RING_WORDS];
};

enum shared_record_kind {
    RECORD_BLOCK, /* the payload is `detail` lengths, then the code */
    RECORD_FILE,  /* user mode: `address` holds the byte at offset `detail` of the file named */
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

    /* From the plugin. */
    uint32_t state; /* enum plugin_state; the next three are set before it */
    uint32_t api_version, is_system;
    char target_name[32];
    uint32_t cpu_count;
    uint32_t untraced_cpus, untraced_children;

    struct shared_ring descriptions;
    struct shared_ring cpus[SHARED_CPU_LIMIT];
};
