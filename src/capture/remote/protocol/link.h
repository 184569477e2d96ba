/* A stream of bytes to a GDB stub: TCP, a UNIX socket, a serial device, or a command's standard
 * input and output. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <sys/types.h>

struct link {
    int socket;
    bool is_serial; /* then `socket` is the device */
    pid_t command;  /* of a `stdio:` address, or 0 */
};

/* `address` is HOST:PORT, [IPV6]:PORT, :PORT, the path of a socket or a serial device, unix://PATH
 * or stdio:COMMAND. */
MUST_CHECK struct error *link_open(struct link *link, const char *address, uint64_t deadline);
/* Ends the output and reads the rest of the input. Closing with input unread would reset the
 * connection, and the stub could lose the last packet. */
void link_drain(struct link *link);
/* Ends the command of a `stdio:` address too. */
void link_close(struct link *link);

MUST_CHECK struct error *link_send(struct link *link, const void *bytes, size_t size,
                                   uint64_t deadline);
/* Appends what has arrived, which is nothing if the deadline came first. */
MUST_CHECK struct error *link_receive(struct link *link, struct buffer *received,
                                      uint64_t deadline);
