/* Tells the plugin, before QEMU starts, which instructions and addresses to watch. */
#pragma once

#include "capture/remote/qemu/shared_log.h"
#include "recording/remote/switch_sites.h"

/* There are at most SHARED_WATCH_LIMIT sites. */
MUST_CHECK struct error *watches_write(struct shared_log *log, const struct images *images,
                                       const struct switch_sites *sites);
