#include "capture/remote/protocol/wire.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/remote/protocol/packet.h"
#include <string.h>

enum {
    DEFAULT_TIMEOUT_SECONDS = 10,
    LONGEST_TIMEOUT_SECONDS = 86400,
    FAILURE_LIMIT = 8,
    NOISE_LIMIT = 1 << 16,
    CONSOLE_LINE_LIMIT = 1024,
    INTERRUPT = 0x03,
};

static uint64_t chosen_timeout(void)
{
    const char *text = getenv("FOOTFALL_REMOTE_TIMEOUT");
    double seconds = text ? strtod(text, NULL) : 0;
    if (!(seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS))
        seconds = DEFAULT_TIMEOUT_SECONDS;
    return (uint64_t)(seconds * (double)NS_PER_SECOND);
}

void wire_init(struct wire *wire, int socket, struct progress *progress)
{
    *wire = (struct wire){
        .link.socket = socket,
        .progress = progress,
        .timeout = chosen_timeout(),
        .acknowledges = true,
    };
    buffer_append_byte(&wire->output, '+'); /* for whatever the stub sent to nobody */
}

struct error *wire_open(struct wire *wire, const char *address, struct progress *progress)
{
    wire_init(wire, -1, progress);
    struct error *error = link_open(&wire->link, address, clock_now() + wire->timeout);
    wire->broken = error;
    return error;
}

static void show_console_line(struct wire *wire)
{
    progress_notice(wire->progress, "target: %s", buffer_string(&wire->console));
    wire->console.size = 0;
}

void wire_close(struct wire *wire)
{
    error_discard(wire_flush(wire));
    if (wire->console.size)
        show_console_line(wire);
    link_close(&wire->link);
    buffer_deinit(&wire->reply);
    buffer_deinit(&wire->input);
    buffer_deinit(&wire->output);
    buffer_deinit(&wire->unaccepted);
    buffer_deinit(&wire->console);
}

static struct error *note_breakage(struct wire *wire, struct error *error)
{
    if (error)
        wire->broken = true;
    return error;
}

void wire_queue(struct wire *wire, const char *payload)
{
    size_t start = wire->output.size;
    packet_append(&wire->output, payload);
    if (wire->acknowledges) {
        wire->unaccepted.size = 0;
        buffer_append(&wire->unaccepted, wire->output.bytes + start, wire->output.size - start);
        wire->resend_time = clock_now() + wire->timeout / 2;
    }
}

void wire_queue_interrupt(struct wire *wire)
{
    buffer_append_byte(&wire->output, INTERRUPT);
}

struct error *wire_flush(struct wire *wire)
{
    if (wire->broken)
        return error_create("the connection to the stub was lost");
    size_t size = wire->output.size;
    wire->output.size = 0;
    return note_breakage(
        wire, link_send(&wire->link, wire->output.bytes, size, clock_now() + wire->timeout));
}

static void send_again(struct wire *wire)
{
    if (wire->unaccepted.size)
        buffer_append(&wire->output, wire->unaccepted.bytes, wire->unaccepted.size);
}

/* Takes the reply if it is console output. */
static bool take_console_output(struct wire *wire)
{
    const char *reply = wire_reply(wire);
    if (reply[0] != 'O' || !strcmp(reply, "OK"))
        return false;
    AUTO_FREE char *text = hex_parse_string(reply + 1);
    if (wire->monitor_output) {
        if (wire->monitor_output->size < NOISE_LIMIT)
            buffer_append_string(wire->monitor_output, text);
        return true;
    }
    for (const char *next = text; *next; next++) {
        if (*next != '\n' && *next != '\r')
            buffer_append_byte(&wire->console, (uint8_t)*next);
        if (*next == '\n' || wire->console.size >= CONSOLE_LINE_LIMIT)
            show_console_line(wire);
    }
    return true;
}

static struct error *protocol_error(void)
{
    return error_remedy(
        error_create("what the stub sends is not GDB's remote protocol"),
        "check that the address is that of a GDB stub, not of a monitor or a console");
}

static struct error *handle(struct wire *wire, enum packet_kind kind, size_t size, bool *received)
{
    switch (kind) {
    case PACKET_DATA:
        if (wire->acknowledges)
            buffer_append_byte(&wire->output, '+');
        wire->unaccepted.size = wire->failures = 0;
        wire->noise = 0;
        *received = !take_console_output(wire);
        return NULL;
    case PACKET_ACCEPTED:
        wire->unaccepted.size = 0;
        return NULL;
    case PACKET_REFUSED:
        if (wire->noise) /* a hyphen in some text */
            return NULL;
        send_again(wire);
        return ++wire->failures > FAILURE_LIMIT ? error_create("the stub refuses every packet")
                                                : NULL;
    case PACKET_DAMAGED:
        if (!wire->acknowledges || ++wire->failures > FAILURE_LIMIT)
            return error_create("the stub's packets arrive with wrong checksums");
        buffer_append_byte(&wire->output, '-');
        return NULL;
    case PACKET_NOISE:
        wire->noise += size;
        return wire->noise > NOISE_LIMIT ? protocol_error() : NULL;
    default:
        return protocol_error();
    }
}

/* Works through what has arrived, up to the first reply. */
static struct error *parse_input(struct wire *wire, bool *received)
{
    while (!*received && wire->consumed < wire->input.size) {
        size_t available = wire->input.size - wire->consumed;
        struct cursor input = cursor_over(wire->input.bytes + wire->consumed, available);
        enum packet_kind kind = packet_parse(&input, &wire->reply);
        if (kind == PACKET_INCOMPLETE)
            break;
        size_t size = available - cursor_remaining(&input);
        wire->consumed += size;
        TRY(note_breakage(wire, handle(wire, kind, size, received)));
    }
    if (wire->consumed && !*received) {
        wire->input.size -= wire->consumed;
        memmove(wire->input.bytes, wire->input.bytes + wire->consumed, wire->input.size);
        wire->consumed = 0;
    }
    return NULL;
}

struct error *wire_receive(struct wire *wire, uint64_t deadline, bool *received)
{
    *received = false;
    TRY(wire_flush(wire));
    TRY(parse_input(wire, received));
    for (bool first = true; !*received && (first || clock_now() < deadline); first = false) {
        if (wire->unaccepted.size && clock_now() >= wire->resend_time) {
            send_again(wire);
            wire->resend_time = UINT64_MAX;
        }
        TRY(wire_flush(wire));
        uint64_t until = wire->unaccepted.size ? MIN(deadline, wire->resend_time) : deadline;
        TRY(note_breakage(wire, link_receive(&wire->link, &wire->input, until)));
        TRY(parse_input(wire, received));
    }
    return NULL;
}

struct error *wire_expect(struct wire *wire, const char *awaited)
{
    bool received = false;
    TRY(wire_receive(wire, clock_now() + wire->timeout, &received));
    if (received)
        return NULL;
    wire->broken = true;
    if (wire->noise)
        return protocol_error();
    return error_remedy(
        error_create("the stub did not %s within %g s", awaited, clock_seconds(wire->timeout)),
        "a stub serves one debugger at a time; for a slow one, set "
        "FOOTFALL_REMOTE_TIMEOUT to more seconds");
}

struct error *wire_ask(struct wire *wire, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *payload = string_format_list(format, arguments);
    va_end(arguments);
    wire_queue(wire, payload);
    return wire_expect(wire, "answer");
}

struct error *wire_unexpected(struct wire *wire, const char *subject)
{
    uint8_t status = 0;
    if (wire_reply(wire)[0] == 'W' && hex_parse_bytes(wire_reply(wire) + 1, &status, 1))
        return error_create("the target ended while footfall asked for %s", subject);
    return error_create("asked for %s, the stub answered \"%.40s\"", subject, wire_reply(wire));
}
