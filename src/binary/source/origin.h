/* Tells the user's own files from those that come with the system, a toolchain or a dependency. */
#pragma once

#include "binary/binary.h"

enum binary_origin {
    ORIGIN_SYSTEM,    /* the distribution's or a toolchain's */
    ORIGIN_INSTALLED, /* where software is installed; the user's only if it has debug information */
    ORIGIN_OWN,
};

enum binary_origin origin_of_binary(const char *path);

/* `go_root` is from origin_go_root(), or NULL. */
bool origin_is_own_source(const char *path, const char *go_root);

/* The folder of Go's own library, with its slash, as a program was built; "" with -trimpath. NULL
 * for a program that is not Go's. The caller frees it. */
char *origin_go_root(struct binary *binary);
