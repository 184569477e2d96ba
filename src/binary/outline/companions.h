/*
 * A file whose functions were all dropped is nowhere in the debug information. Go and Rust say
 * which files are compiled together, so such a file can be found from its neighbours.
 */
#pragma once

#include "binary/outline/outline.h"
#include "binary/outline/tokens.h"

/* Adds the modules that a Rust file declares, and the one that declares it. */
void companions_of_rust(const char *path, const struct tokens *tokens, struct outline *outline);

/* Whether a plain build for this machine compiles it, by its name and its //go:build line. */
bool go_file_is_built(const char *path);

/* Adds such files in a Go file's folder. */
void companions_of_go(const char *path, struct outline *outline);
