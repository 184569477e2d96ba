/* Tells the user's own modules from the system's. */
#pragma once

#include "recording/model/recording.h"

/* False for what the distribution or a toolchain installed, the vDSO, the kernel and code without a
 * file. */
bool own_code_has_module(const struct recording *recording, module_id module);
