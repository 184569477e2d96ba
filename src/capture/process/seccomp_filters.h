/*
 * A process's seccomp filters, run here to learn what they would do to a system call of footfall's
 * before it is made: a forbidden one could kill the process.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include <linux/filter.h>
#include <linux/seccomp.h>

struct filter_program {
    struct sock_filter *code;
    size_t length;
};

/* All zeroes is none. They are kept for a whole address space, though each thread has its own. */
struct filters {
    VECTOR(struct filter_program) programs;
};

void filters_deinit(struct filters *filters);
void filters_copy(struct filters *to, const struct filters *from);

/* Keeps a copy. */
void filters_add(struct filters *filters, const struct sock_filter *code, size_t length);

/* Adds those of a stopped thread, but not any that footfall itself runs under. It takes
 * CAP_SYS_ADMIN unless there are none. */
MUST_CHECK struct error *filters_read(struct filters *filters, uint32_t tid);

/* Whether the call would simply be made. */
bool filters_allow(const struct filters *filters, long number, const uint64_t arguments[6]);
/* Whether translated code could wait for the recorder. */
bool filters_allow_runtime(const struct filters *filters);

/* A SECCOMP_RET_* value. A program that the kernel would refuse kills. */
uint32_t filter_run(const struct filter_program *program, const struct seccomp_data *call);
