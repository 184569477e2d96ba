/* Reads a machine's memory and registers, from a hook on the CPU's thread. Some QEMUs cannot. */
#pragma once

#include "capture/remote/qemu/shared_log.h"

void guest_init(const char *target_name);

/* A guest_reader, whose context is the CPU's number. */
bool guest_read(void *cpu, uint64_t address, void *bytes, size_t size);
/* Only at the start of a block, when QEMU has them in place. */
bool guest_read_registers(unsigned cpu, bool with_stack, struct shared_registers *registers);
