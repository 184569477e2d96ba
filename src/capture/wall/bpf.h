/*
 * Loads and runs the programs of programs.bpf.c. That takes root, libbpf, and Linux 6.1 with BTF;
 * --wall works without them, from /proc.
 */
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"
#include "base/error.h"
#include "capture/wall/bpf_records.h"
#include "capture/wall/thread_files.h"

struct bpf_programs;
struct bpf_link;

typedef int wakeup_handler(void *context, void *record, size_t size);

/* With a handler, wake-ups are reported too. It gets each bpf_wakeup_record, and returns 0. */
MUST_CHECK struct error *bpf_programs_load(wakeup_handler *handler, void *context,
                                           struct bpf_programs **programs);
void bpf_programs_destroy(struct bpf_programs *programs);

/* An iterator over the threads of one process, or over one thread; or NULL. */
struct bpf_link *bpf_programs_attach(struct bpf_programs *programs, uint32_t pid);
struct bpf_link *bpf_programs_attach_thread(struct bpf_programs *programs, uint32_t tid);
void bpf_programs_detach(struct bpf_programs *programs, struct bpf_link *iterator);

/* Appends a bpf_task_record for each thread. False on failure. */
bool bpf_programs_look(struct bpf_programs *programs, struct bpf_link *iterator,
                       const struct bpf_settings *settings, struct buffer *records);

/* Passes the wake-ups that wait to the handler, and gives how many have been lost in all. */
uint64_t bpf_programs_collect_wakeups(struct bpf_programs *programs);

/* The CPU that the thread runs as, or NULL if it has no user state. */
const struct arch *bpf_snapshot_registers(const struct bpf_snapshot *snapshot,
                                          struct registers *registers, struct kernel_entry *entry);
