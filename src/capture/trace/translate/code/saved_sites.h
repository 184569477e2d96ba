/*
 * What is saved of a program between recordings: the sites that it needed, in order, and their hot
 * paths. It holds no code, so no file can make a program run anything but its own.
 *
 *     the signature with its NUL, and a 64-bit hash of the rest
 *     the number of modules, and the 64-bit identity of each
 *     to the end, for each site:
 *         module, from 1; address; twice its idle runs, plus 1 if it is looked up
 *         cold blocks; hot blocks
 *         with hot blocks: the masks `taken` and `always`, the number of targets,
 *             and for each a module, or 0, and an address
 *
 * Numbers are ULEB128 unless their size is given.
 */
#pragma once

#include "base/buffer.h"
#include "capture/trace/translate/code/known_sites.h"

#define SAVED_SIGNATURE "footfall sites " FOOTFALL_VERSION

enum {
    SAVED_SITE_LIMIT = 1 << 20, /* of one program */
    SAVED_MODULE_LIMIT = 4096,
    SAVED_SIZE_LIMIT = 32 << 20, /* bytes */
};

/* Adds a file's sites to a program that has none yet, up to the first that makes no sense. */
void saved_sites_read(struct known_sites *known, struct placements *placements, program_id program,
                      const uint8_t *bytes, size_t size);

/* `ran` has a flag for each known site. False if the file would hardly change. */
bool saved_sites_write(const struct known_sites *known, const struct placements *placements,
                       program_id program, const bool *ran, struct buffer *file);
