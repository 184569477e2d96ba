/*
 * Packets over a link, made reliable: acknowledgements, sending again, console output and time
 * limits. Once the line has failed, every later call fails at once.
 */
#pragma once

#include "base/progress.h"
#include "capture/remote/protocol/link.h"

struct wire {
    struct link link;
    struct progress *progress; /* shows the target's console output */
    uint64_t timeout;          /* ns that the stub has for an answer */
    bool acknowledges;         /* until no-ack mode is agreed */
    bool broken;
    struct buffer reply; /* the last payload; buffer_string() is safe on it */

    struct buffer input, output;
    size_t consumed;          /* of `input` */
    struct buffer unaccepted; /* the last packet, until the stub accepts it */
    uint64_t resend_time;
    unsigned failures; /* refused and damaged packets since the last good one */
    size_t noise;      /* bytes likewise */
    struct buffer console;
    struct buffer *monitor_output; /* if set, console output goes here and is not shown */
};

/* Close it whether or not this fails. */
MUST_CHECK struct error *wire_open(struct wire *wire, const char *address,
                                   struct progress *progress);
/* For a stream socket that is connected already, which the wire then owns. */
void wire_init(struct wire *wire, int socket, struct progress *progress);
void wire_close(struct wire *wire);

/* These two only queue. Everything goes out in one write at wire_flush() or wire_receive(), along
 * with the acknowledgement of the last reply. Queue several packets only in no-ack mode. */
void wire_queue(struct wire *wire, const char *payload);
void wire_queue_interrupt(struct wire *wire);
MUST_CHECK struct error *wire_flush(struct wire *wire);

/* Waits for a packet other than console output. The deadline passing is no error. */
MUST_CHECK struct error *wire_receive(struct wire *wire, uint64_t deadline, bool *received);

/* Waits for a packet that is due. `awaited` completes "the stub did not ...". */
MUST_CHECK struct error *wire_expect(struct wire *wire, const char *awaited);
/* Sends a packet and waits for the reply. */
MUST_CHECK struct error *wire_ask(struct wire *wire, const char *format, ...) PRINTF_LIKE(2);

static inline const char *wire_reply(struct wire *wire)
{
    return buffer_string(&wire->reply);
}

/* The error for a reply that makes no sense, which it quotes. `subject` follows "asked for". */
ERROR_RESULT struct error *wire_unexpected(struct wire *wire, const char *subject);
