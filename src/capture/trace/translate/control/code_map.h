/* Where an address space has code, and what the trace calls each place in it. */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Looks for code at an address that is not known to hold any. Tells whether it found some. */
bool code_map_discover(const struct translated_thread *thread, uint64_t address);

/* Drops what is known and translated of a range. */
void code_map_forget(struct translated_space *space, uint64_t start, uint64_t end, bool unmapped);

/* Records where a process of the space has its modules, from the placer's `first` on. */
void code_map_note_shifts(const struct translated_space *space, process_id process, size_t first);

struct trace_place code_map_place(const struct translated_thread *thread, uint64_t address);
/* A fork that only names the place. */
fork_id code_map_fork(const struct translated_thread *thread, uint64_t address);
