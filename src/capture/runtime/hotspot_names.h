/* The names of a JVM's methods and stubs. */
#pragma once

#include "capture/runtime/hotspot_layout.h"

/* All zeroes is empty. */
struct hotspot_names {
    struct map functions; /* a hash of what names each -> its struct runtime_function */
};

void hotspot_names_deinit(struct hotspot_names *names);

/* As in java.util.TreeMap.get(Object). NULL if `method` is not the address of a Method. */
const struct runtime_function *hotspot_name_method(struct hotspot_names *names,
                                                   struct memory_cache *memory,
                                                   const struct hotspot_layout *layout,
                                                   uint64_t method);

const struct runtime_function *hotspot_name_stub(struct hotspot_names *names, const char *name);
