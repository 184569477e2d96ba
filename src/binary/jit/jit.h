/*
 * The names that a process gives to code that it generates, in /tmp/perf-PID.map or in a jitdump
 * file. Both are followed as they grow, because a JIT reuses addresses: each entry has a time, and
 * an address may have several entries.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "binary/jit/jit_table.h"

struct jit;

/* The JITs of one run, under keys of the caller's choice. All zeroes is empty. */
struct jit_registry {
    struct map by_key;
};

void jit_registry_deinit(struct jit_registry *registry);
/* Forgets those that have ended. */
void jit_registry_sweep(struct jit_registry *registry);
struct jit *jit_registry_add(struct jit_registry *registry, uint64_t key);
struct jit *jit_registry_find(const struct jit_registry *registry, uint64_t key);

/* Watches for the map of a process of this machine, in its own mount and pid namespaces. */
void jit_follow_process(struct jit *jit, uint32_t pid);
/* Whether a mapping's path is that of a jitdump file, which a JIT maps to announce it. */
bool jit_is_dump_path(const char *path);
void jit_follow_dump(struct jit *jit, uint32_t pid, const char *path);

/* For a process that is gone: reads its files from a folder, whoever owns them if `trusted`. */
void jit_read_folder(struct jit *jit, const char *folder, uint32_t pid, bool trusted);

/* All that was written up to `time`, on the monotonic clock. */
const struct jit_table *jit_read_until(struct jit *jit, uint64_t time);
/* Reads the rest, and closes the files. */
void jit_end(struct jit *jit);
