/* The beginning and the end of a conversation with a stub. */
#include "capture/remote/protocol/stub.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/remote/protocol/packet.h"
#include <string.h>

enum {
    DEFAULT_PACKET_SIZE = 256,
    SMALLEST_PACKET_SIZE = 32,
    LARGEST_PACKET_SIZE = 16384,
    STALE_REPLY_LIMIT = 4,
    INCLUDE_LIMIT = 64,
    ELEMENT_LIMIT = 1 << 16,
};

#define OWED_HALT_TIMEOUT (200 * NS_PER_MS)

/* What follows `prefix` in an item of a list with semicolons, or NULL. */
static const char *find_item(const char *list, const char *prefix)
{
    for (const char *item = list; item; item = strchr(item, ';')) {
        item += *item == ';';
        if (text_starts_with(item, prefix))
            return item + strlen(prefix);
    }
    return NULL;
}

static struct error *ask_what_it_supports(struct wire *wire)
{
    TRY(wire_ask(wire, "qSupported:swbreak+;hwbreak+;exec-events+;vContSupported+;"
                       "QThreadEvents+;no-resumed+;xmlRegisters=i386"));
    /* A target that was running reports, unasked, that the connection stopped it. */
    for (int i = 0; i < STALE_REPLY_LIMIT; i++) {
        const char *reply = wire_reply(wire);
        uint8_t signal = 0;
        if ((reply[0] != 'T' && reply[0] != 'S') || !hex_parse_bytes(reply + 1, &signal, 1))
            break;
        TRY(wire_expect(wire, "answer"));
    }
    return NULL;
}

static struct error *agree_on_features(struct stub *stub)
{
    struct wire *wire = &stub->wire;
    TRY(ask_what_it_supports(wire));
    const char *offered = wire_reply(wire);
    const char *size_text = find_item(offered, "PacketSize=");
    uint64_t size = 0;
    if (!size_text || !hex_parse_number(&size_text, &size))
        size = DEFAULT_PACKET_SIZE;
    stub->features = (struct stub_features){
        .packet_size = MAX(SMALLEST_PACKET_SIZE, MIN(size, LARGEST_PACKET_SIZE)),
        .description = find_item(offered, "qXfer:features:read+"),
        .threads_document = find_item(offered, "qXfer:threads:read+"),
        .libraries = find_item(offered, "qXfer:libraries:read+"),
        .svr4_libraries = find_item(offered, "qXfer:libraries-svr4:read+"),
        .auxiliary_vector = find_item(offered, "qXfer:auxv:read+"),
        .has_non_stop = find_item(offered, "QNonStop+"),
        .is_black_magic = wire->link.is_serial && find_item(offered, "qXfer:memory-map:read+"),
        .thread_events = find_item(offered, "QThreadEvents+"),
    };
    stub->features.is_process = stub->features.auxiliary_vector;
    /* Of the probes' servers, pyOCD alone has a non-stop mode, and it resumes the core itself. */
    bool is_probe =
        !stub->features.is_process && !stub->features.has_non_stop &&
        (find_item(offered, "qXfer:memory-map:read") || stub->features.threads_document);
    stub->features.detach_leaves_halted = is_probe && !wire->link.is_serial;
    stub->features.lists_cores = is_probe && find_item(offered, "multiprocess+");

    if (find_item(offered, "QStartNoAckMode+")) {
        TRY(wire_ask(wire, "QStartNoAckMode"));
        wire->acknowledges = strcmp(wire_reply(wire), "OK") != 0;
    }
    TRY(wire_ask(wire, "vCont?"));
    stub->features.vcont = find_item(wire_reply(wire), "c") && find_item(wire_reply(wire), "s");
    TRY(wire_ask(wire, "qqemu.sstepbits"));
    stub->features.is_qemu = text_starts_with(wire_reply(wire), "ENABLE=");
    stub->features.detach_leaves_halted &= !stub->features.is_qemu;
    if (!stub->features.is_qemu || stub->features.is_process)
        return NULL;
    TRY(wire_ask(wire, "qqemu.sstep"));
    stub->step_mask = stub->initial_step_mask = strtoul(wire_reply(wire), NULL, 16) & ~STEP_ENABLE;
    return NULL;
}

/* Appends a document's elements, with those of the documents that it includes in their places. */
static struct error *read_description(struct stub *stub, const char *annex, unsigned *documents,
                                      xml_document *description)
{
    if (++*documents > INCLUDE_LIMIT)
        return error_create("the stub's description includes more than %d files", INCLUDE_LIMIT);
    AUTO(xml_document_deinit) xml_document document = {0};
    TRY(stub_read_document(stub, "features", annex, &document));
    if (description->count + document.count > ELEMENT_LIMIT)
        return error_create("the stub's description has more than %d elements", ELEMENT_LIMIT);
    vector_for_each(element, &document) {
        if (text_ends_with(element->name, "include")) {
            TRY(read_description(stub, xml_attribute(element, "href"), documents, description));
        } else {
            vector_push(description, *element);
            *element = (struct xml_element){0};
        }
    }
    return NULL;
}

/* Black Magic Probe has no target until it has scanned for one and attached to it. */
static struct error *scan_and_attach(struct stub *stub)
{
    static const char *const scans[] = {"swd_scan", "swdp_scan", "jtag_scan"};
    struct wire *wire = &stub->wire;
    AUTO(buffer_deinit) struct buffer output = {0};
    stub->features.detach_leaves_halted = false;
    for (size_t i = 0; i < COUNT_OF(scans); i++) {
        TRY(stub_monitor(stub, scans[i], &output));
        stub->features.is_black_magic |= *wire_reply(wire) != '\0';
        if (strcmp(wire_reply(wire), "OK") != 0)
            continue;
        TRY(wire_ask(wire, "vAttach;1"));
        return stub_parse_stop(stub) && !stub_has_exited(stub)
                   ? NULL
                   : wire_unexpected(wire, "its first target");
    }
    if (!stub->features.is_black_magic)
        return error_create("the stub has no program that is running");
    return error_remedy(error_create("the probe finds no target, over SWD or JTAG"),
                        "check the board's power and its cable");
}

struct error *stub_connect(struct stub *stub, const struct arch *expected)
{
    TRY(agree_on_features(stub));

    /* gdbserver has no description to give until this has made it choose a thread. */
    TRY(wire_ask(&stub->wire, "?"));
    if (!stub_parse_stop(stub))
        return wire_unexpected(&stub->wire, "the target's state");
    if (stub_has_exited(stub) && stub->features.is_process)
        return error_create("the stub has no program that is running");
    if (stub_has_exited(stub))
        TRY(scan_and_attach(stub));
    if (stub->stop.kind == STOP_SIGNAL) /* how it came to be stopped is not the program's affair */
        stub->stop.kind = STOP_HALT;

    AUTO(xml_document_deinit) xml_document description = {0};
    unsigned documents = 0;
    if (stub->features.description)
        TRY(read_description(stub, "target.xml", &documents, &description));
    return layout_init(&stub->layout, &description, expected);
}

/* A signal that has been reported, and the SIGINT behind a halt that is owed, would otherwise be
 * lost to the process and end it, in that order. */
static struct error *settle_signals(struct stub *stub)
{
    uint64_t deadline = clock_now() + OWED_HALT_TIMEOUT;
    while (!stub_has_exited(stub) && clock_now() < deadline &&
           (stub->stop.kind == STOP_SIGNAL || (stub->halt_is_owed && !stub->features.is_qemu))) {
        bool owed = stub->halt_is_owed;
        TRY(stub_continue(stub));
        TRY(stub_wait(stub, owed ? deadline : 0));
        if (stub->features.is_qemu) /* its user mode cannot be halted */
            break;
        TRY(stub_halt(stub));
    }
    return NULL;
}

static struct error *undo_changes(struct stub *stub)
{
    AUTO(buffer_deinit) struct buffer output = {0};
    TRY(stub_set_breakpoints(stub, NULL, 0, NULL));
    TRY(stub_set_step_mask(stub, stub->initial_step_mask));
    if (stub->restore_command)
        TRY(stub_monitor(stub, stub->restore_command, &output));
    return stub->features.is_process ? settle_signals(stub) : NULL;
}

static struct error *resume_and_hang_up(struct stub *stub)
{
    if (!stub->running)
        TRY(stub_continue(stub));
    if (stub->features.lists_cores) { /* probe-rs exits if the line just drops */
        wire_queue(&stub->wire, "D");
        TRY(wire_flush(&stub->wire));
    }
    link_drain(&stub->wire.link);
    return NULL;
}

struct error *stub_release(struct stub *stub)
{
    bool stays_halted = stub->features.detach_leaves_halted;
    if (stub->wire.broken) {
        /* A stub that was only slow still reads this. */
        stub->wire.broken = stub->running = false;
        if (stays_halted)
            error_discard(resume_and_hang_up(stub));
        stub->wire.broken = true;
        return NULL;
    }
    if ((stays_halted || stub->runs_freely) && stub->running && !stub->breakpoints.count &&
        !stub->restore_command) {
        TRY(stub_wait(stub, 0));
        return resume_and_hang_up(stub);
    }
    TRY(stub_halt(stub));
    if (stub_has_exited(stub))
        return NULL;
    TRY(undo_changes(stub));
    if (stub->running || stub_has_exited(stub))
        return NULL;

    /* A stub may hang up, or its target exit, before the answer is out. */
    if (!stays_halted &&
        (error_discard(wire_ask(&stub->wire, "D")) || !strcmp(wire_reply(&stub->wire), "OK")))
        return NULL;
    return resume_and_hang_up(stub);
}

void stub_deinit(struct stub *stub)
{
    wire_close(&stub->wire);
    vector_deinit(&stub->breakpoints);
}
