/* Where a branch through a register went, if the CPU then could not fetch from there. */
#pragma once

#include "capture/remote/qemu/emulator.h"
#include "recording/remote/flow.h"

/* `registers` are those before the flow's block `next`, which came after the block `last`. True,
 * with the address, if `last` ends in a branch to somewhere else, so that `next` begins
 * a handler. */
bool branch_target_find(const struct emulator *emulator, const struct images *images,
                        const struct flow *flow, uint32_t last, uint32_t next,
                        const struct shared_registers *registers, uint64_t *target);
