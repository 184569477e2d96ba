/* The libraries of a Firefox profile, for frames that it gives only as addresses. */
#pragma once

#include "formats/json_file.h"

/* Set the first two fields and zero the rest. */
struct firefox_libraries {
    struct recording *recording;
    struct binaries *binaries;
    struct map modules, bases; /* by the address of a library's JSON object */
};

void firefox_libraries_deinit(struct firefox_libraries *libraries);

/* NULL if the library has none. */
const char *firefox_library_path(const json_t *library);

/* `offset` counts from the library's first byte in memory. Naming gives the location its name. */
location_id firefox_libraries_locate(struct firefox_libraries *libraries, const json_t *library,
                                     uint64_t offset);

/* The same for an address at run time, in a list of libraries that is sorted by address. */
location_id firefox_libraries_find(struct firefox_libraries *libraries, const json_t *list,
                                   uint64_t address);
