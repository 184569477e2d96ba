/* Tells a program's own code from the libraries that came with its system or its language. */
#pragma once

#include "recording/model/recording.h"

/* Of the standard library of C, C++ or Rust, by its source file or else by its name. */
bool function_is_standard(const struct recording *recording, function_id function);

/* That, or in the kernel, the vDSO or a shared library that the distribution installed. */
bool function_is_library(const struct recording *recording, function_id function);

/* The innermost of a chain of frames that is not inlined standard-library code. */
frame_id frame_outside_standard(const struct recording *recording, frame_id frame);

/* Takes inlined standard-library frames out of every name, so that all views count that code under
 * its caller. What it calls back stays. Not while a writer is attached. */
void recording_fold_standard(struct recording *recording);
