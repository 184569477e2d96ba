/*
 * Opens the file that a process of this machine really mapped, though its path may since have been
 * deleted or reused, lie in another mount namespace, or have outlived the process.
 */
#pragma once

#include "binary/search/binaries.h"
#include "binary/search/live_mapping.h"

/* NULL if it is out of reach or not ELF. The result lasts until binaries_sweep(). */
struct binary *mapped_open(struct binaries *binaries, const struct live_mapping *mapping);

/* The vDSO of a process, or with a NULL mapping footfall's own. NULL if it cannot be read. */
struct binary *mapped_open_vdso(struct binaries *binaries, const struct live_mapping *mapping);
