/*
 * A series of files in one folder, named PREFIX-DATE[-TAG]SUFFIX so that they sort by age, which
 * together stay under a size. Files of the series that an earlier run left are part of it. No other
 * file is ever touched.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct series_file {
    char *name;
    uint64_t size;
    uint64_t date; /* ns since 1970, to the millisecond */
    uint64_t tag;  /* a number of the caller's, or 0 */
};

struct file_series {
    char *folder, *prefix;
    const char *suffix;
    int descriptor; /* of the folder */
    uint64_t size, size_limit;
    uint64_t last_date;
    VECTOR(struct series_file) files; /* oldest first */
};

/* Creates the folder if need be. Deinit the series whether or not this fails. */
MUST_CHECK struct error *file_series_init(struct file_series *series, const char *folder,
                                          const char *prefix, const char *suffix,
                                          uint64_t size_limit);
void file_series_deinit(struct file_series *series);

/* Names the next file. Its date is moved on if need be, so that it sorts after all others. */
struct series_file file_series_name(struct file_series *series, uint64_t date, uint64_t tag);

/* Takes in a file that now exists, and owns its name. */
void file_series_add(struct file_series *series, struct series_file file);

/* Whether the oldest file has to go. The newest stays, however large it is. */
static inline bool file_series_is_over_limit(const struct file_series *series)
{
    return series->size > series->size_limit && series->files.count > 1;
}

void file_series_delete_oldest(struct file_series *series);
