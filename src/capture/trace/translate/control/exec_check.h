#pragma once

#include "base/common.h"

/* Why a thread that ran that file under ptrace would behave otherwise than without, or NULL. */
const char *exec_check_obstacle(uint32_t tid, const char *path);
