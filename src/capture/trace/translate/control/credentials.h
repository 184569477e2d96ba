/* What a thread may do: its users and groups, capabilities, seccomp mode and security label. */
#pragma once

#include "base/common.h"

/* 0 if they cannot be read. */
uint64_t credentials_hash(uint32_t tid);

static inline bool credentials_are_equal(uint32_t tid, uint32_t other)
{
    uint64_t hash = credentials_hash(tid);
    return hash && hash == credentials_hash(other);
}
