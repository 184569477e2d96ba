/* Finds a binary's separate debug file: by build id, by .gnu_debuglink, then from debuginfod. */
#pragma once

#include "binary/binary.h"

struct binaries;

/* How far the search for a separate debug file has gone. */
enum debug_search {
    SEARCHED_NOWHERE,
    SEARCHED_LOCALLY,
    SEARCHED_SERVERS
};

/* A ".debug_*" section of the binary, or else of its debug file on this machine. */
bool binary_debug_section(struct binary *binary, const char *name, struct section *section);

/* The file that has the binary's DWARF or full symbols: its debug file, else itself. */
struct binary *binary_debug_file(struct binary *binary, enum debug_search reach);
/* Starts to decompress its DWARF in the background, if that is at hand. */
void binary_prefetch_dwarf(struct binary *binary);
/* Looks for the debug file now, under a folder such as /proc/PID/root that will not last. */
void binary_find_debug_file_under(struct binary *binary, const char *root);

/* A debug file that has this build id and that the caller destroys, or NULL. */
struct binary *debug_file_by_build_id(struct binaries *binaries, const char *build_id,
                                      const char *name, enum debug_search reach);
/* The file if it is ELF with this build id ("" for any), else NULL. The caller destroys it. */
struct binary *debug_file_open(struct binaries *binaries, const char *build_id,
                               const char *path_format, ...) PRINTF_LIKE(3);
