/* Says what a process's file descriptor is, from /proc alone, so that the process cannot tell. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

/* Remembers the addresses of sockets, which are slow to look up. All zeroes is ready for use. */
struct descriptor_namer {
    struct map sockets; /* inode -> its description, which the map owns */
    uint64_t rested_at; /* no table of sockets is read before this time */
};

void descriptor_namer_deinit(struct descriptor_namer *namer);

/* Appends "file /var/log/a.log", "pipe 4711", "TCP socket 10.0.0.1:80 to 10.0.0.2:51234", ... */
void descriptor_describe(struct descriptor_namer *namer, uint32_t tid, int descriptor,
                         struct buffer *text);
