/* A stream of bytes to a GDB stub: TCP, a UNIX socket, or a command's standard input and output. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <sys/types.h>

struct link {
    int socket;
    pid_t command; /* of a `stdio:` address, or 0 */
};

/* `address` is HOST:PORT, [IPV6]:PORT, :PORT, a path, unix://PATH or stdio:COMMAND. */
MUST_CHECK struct error *link_open(struct link *link, const char *address, uint64_t deadline);
/* Ends the command of a `stdio:` address too. */
void link_close(struct link *link);

MUST_CHECK struct error *link_send(struct link *link, const void *bytes, size_t size,
                                   uint64_t deadline);
/* Appends what has arrived, which is nothing if the deadline came first. */
MUST_CHECK struct error *link_receive(struct link *link, struct buffer *received,
                                      uint64_t deadline);
