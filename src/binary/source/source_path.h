/* The path of a source file, from the pieces that a compiler recorded. */
#pragma once

/* Each piece is relative to the one before it unless it is absolute, and may be NULL. "." and ".."
 * are resolved, so that one file has one path. The caller frees the result. */
char *source_path_join(const char *compiled_in, const char *folder, const char *name);
