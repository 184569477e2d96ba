/* Where a stub says that a program and its libraries were loaded. */
#pragma once

#include "capture/remote/target.h"

/* Places the user's images, and a process's dynamic loader and libraries. */
MUST_CHECK struct error *loader_place_images(struct remote_target *target);

/* Places the libraries that have been loaded since. A library that the user did not name is read
 * from the same path on this machine, if that file is what the target has in memory. */
MUST_CHECK struct error *loader_place_libraries(struct remote_target *target);
