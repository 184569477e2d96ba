/*
 * The instructions by which a machine's code switches tasks, found in its images before it runs.
 *
 * A scheduler sets the stack pointer from memory or from another register, and it saves and
 * restores the registers that a call must preserve. One of those registers stands for all: where a
 * task's copy of it is loaded from tells which task is resumed, even to a watcher that sees only
 * addresses.
 */
#pragma once

#include "recording/remote/images.h"

enum site_flags {
    SITE_SAVE = 1 << 0,       /* stores that register */
    SITE_RESTORE = 1 << 1,    /* loads it */
    SITE_RESUME = 1 << 2,     /* a branch that goes on in the task that was restored */
    SITE_START = 1 << 3,      /* a branch to a new stack, with nothing restored */
    SITE_TRAP_ENTRY = 1 << 4, /* the first instruction of a handler */
    SITE_SWITCHER = 1 << 5,   /* the first of code that goes from one task's stack to another's */
};

struct switch_site {
    uint8_t flags;
    uint8_t offset; /* of the register's copy, from the lowest address that is accessed */
};

struct switch_sites {
    struct map sites;   /* by address at run time */
    bool has_scheduler; /* without one there are only SITE_TRAP_ENTRY */
};

void switch_sites_find(struct switch_sites *sites, const struct images *images);
void switch_sites_deinit(struct switch_sites *sites);

static inline struct switch_site switch_site_at(const struct switch_sites *sites, uint64_t address)
{
    uint64_t value = map_value(&sites->sites, address);
    return (struct switch_site){(uint8_t)value, (uint8_t)(value >> 8)};
}
