/*
 * Builds a pprof profile one entry at a time, with only the locations, functions and strings that
 * its entries use. Its size is known all along, so a caller can stop below a server's limits.
 */
#pragma once

#include "analysis/profile.h"

struct pprof_builder;

struct pprof_options {
    uint16_t event;
    /* It stands for the whole recording: it names the program, has the notes as comments, and
     * labels each sample with its process and thread. */
    bool is_whole;
    size_t depth_limit; /* deeper stacks lose their outer locations to [truncated]; 0 for none */
};

struct pprof_builder *pprof_builder_create(const struct profile *profile,
                                           struct pprof_options options);
void pprof_builder_destroy(struct pprof_builder *builder);

void pprof_builder_add(struct pprof_builder *builder, const struct profile_entry *entry);

/* Before compression. */
size_t pprof_builder_size(const struct pprof_builder *builder);

/* Appends the gzipped profile to `output`, and leaves the builder ready for another. `date` is
 * its time in ns since 1970, or 0. */
void pprof_builder_finish(struct pprof_builder *builder, uint64_t date, struct buffer *output);

/* What pprof users call an event: "cpu", "wall", "page_faults". The caller frees it. */
char *pprof_type_name(const char *event);
