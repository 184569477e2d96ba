/* Breakpoints, resuming, and the replies that say why a target stopped. */
#include "capture/remote/protocol/stub.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/remote/protocol/packet.h"
#include <inttypes.h>
#include <string.h>

#define INTERRUPT_INTERVAL (250 * NS_PER_MS)

static bool holds(const struct breakpoint *breakpoints, size_t count,
                  const struct breakpoint *wanted)
{
    for (size_t i = 0; i < count; i++)
        if (breakpoints[i].address == wanted->address &&
            breakpoints[i].hardware == wanted->hardware)
            return true;
    return false;
}

static void queue_breakpoint(struct stub *stub, char verb, const struct breakpoint *breakpoint)
{
    char payload[48];
    snprintf(payload, sizeof(payload), "%c%d,%" PRIx64 ",%x", verb, breakpoint->hardware,
             breakpoint->address, breakpoint->size);
    wire_queue(&stub->wire, payload);
}

/* Sets `done` to whether the stub did it. With `ahead`, the reply is left for the next resume. */
static struct error *change_breakpoint(struct stub *stub, char verb,
                                       const struct breakpoint *breakpoint, bool ahead, bool *done)
{
    queue_breakpoint(stub, verb, breakpoint);
    stub->replies_owed += ahead;
    if (!ahead)
        TRY(wire_expect(&stub->wire, "answer"));
    *done = ahead || !strcmp(wire_reply(&stub->wire), "OK");
    return NULL;
}

static struct error *change_breakpoints(struct stub *stub, const struct breakpoint *wanted,
                                        size_t count, bool ahead, bool *accepted)
{
    bool done = false;
    for (size_t i = stub->breakpoints.count; i--;) {
        struct breakpoint *placed = &stub->breakpoints.items[i];
        if (holds(wanted, count, placed))
            continue;
        TRY(change_breakpoint(stub, 'z', placed, ahead, &done));
        *placed = stub->breakpoints.items[--stub->breakpoints.count];
    }
    *accepted = true;
    for (size_t i = 0; i < count && *accepted; i++) {
        if (holds(stub->breakpoints.items, stub->breakpoints.count, &wanted[i]))
            continue;
        TRY(change_breakpoint(stub, 'Z', &wanted[i], ahead, accepted));
        if (*accepted)
            vector_push(&stub->breakpoints, wanted[i]);
    }
    return NULL;
}

struct error *stub_set_breakpoints(struct stub *stub, const struct breakpoint *wanted, size_t count,
                                   bool *accepted)
{
    return change_breakpoints(stub, wanted, count, false, accepted ?: &(bool){false});
}

struct error *stub_set_step_mask(struct stub *stub, unsigned mask)
{
    if (!stub->initial_step_mask || stub->step_mask == mask)
        return NULL;
    stub->step_mask = mask;
    return wire_ask(&stub->wire, "Qqemu.sstep=%x", STEP_ENABLE | mask);
}

struct error *stub_step_into_interrupts(struct stub *stub)
{
    static const struct setting {
        const char *show, *initial, *change, *restore;
    } openocd = {"cortex_m maskisr", "interrupt mask auto", "cortex_m maskisr off",
                 "cortex_m maskisr auto"},
      pyocd = {"show si", "disabled", "set si on", "set si off"};
    const struct stub_features *features = &stub->features;
    bool is_openocd = features->detach_leaves_halted && !features->lists_cores;
    if (!stub->layout.is_cortex_m || features->is_qemu || !(is_openocd || features->has_non_stop))
        return NULL;
    const struct setting *setting = is_openocd ? &openocd : &pyocd;
    AUTO(buffer_deinit) struct buffer output = {0};
    TRY(stub_monitor(stub, setting->show, &output));
    if (!strstr(buffer_string(&output), setting->initial))
        return NULL;
    stub->restore_command = setting->restore;
    return stub_monitor(stub, setting->change, &output);
}

struct error *stub_hold_new_threads(struct stub *stub, bool wanted)
{
    if (!stub->features.thread_events || stub->holds_new_threads == wanted)
        return NULL;
    stub->holds_new_threads = wanted;
    return wire_ask(&stub->wire, "QThreadEvents:%d", wanted);
}

static void append_action(struct buffer *payload, const struct resumption *resumption)
{
    if (resumption->signal)
        buffer_printf(payload, "%c%02x", resumption->step ? 'S' : 'C', resumption->signal);
    else
        buffer_append_byte(payload, resumption->step ? 's' : 'c');
}

static struct error *resume(struct stub *stub, const struct resumption *resumptions, size_t count)
{
    AUTO(buffer_deinit) struct buffer payload = {0};
    if (stub->features.vcont) {
        buffer_append_string(&payload, "vCont");
        for (size_t i = 0; i < count; i++) {
            buffer_append_byte(&payload, ';');
            append_action(&payload, &resumptions[i]);
            if (resumptions[i].thread)
                buffer_printf(&payload, ":%" PRIx64, resumptions[i].thread);
        }
    } else {
        if (resumptions->thread != stub->resume_thread)
            TRY(resumptions->thread ? wire_ask(&stub->wire, "Hc%" PRIx64, resumptions->thread)
                                    : wire_ask(&stub->wire, "Hc-1"));
        stub->resume_thread = resumptions->thread;
        append_action(&payload, resumptions);
    }
    wire_queue(&stub->wire, buffer_string(&payload));
    stub->running = true;
    return wire_flush(&stub->wire);
}

struct error *stub_continue(struct stub *stub)
{
    const struct resumption all[] = {{.thread = stub->stop.thread, .signal = stub->stop.signal},
                                     {0}};
    if (stub->stop.kind != STOP_SIGNAL)
        return resume(stub, &all[1], 1);
    return resume(stub, all, stub->stop.thread ? 2 : 1);
}

struct error *stub_run_freely(struct stub *stub)
{
    const struct stub_features *features = &stub->features;
    if (!stub->layout.is_cortex_m)
        return error_create("--no-halt is only for a Cortex-M, whose program counter a probe can "
                            "read while it runs");
    if (features->is_qemu || features->is_black_magic)
        return error_remedy(error_create("%s does not read memory while the core runs",
                                         features->is_qemu ? "QEMU" : "Black Magic Probe"),
                            "leave out --no-halt");
    /* Otherwise pyOCD reads no packet until the core stops. */
    if (features->has_non_stop)
        TRY(wire_ask(&stub->wire, "QNonStop:1"));
    stub->runs_freely = true;
    TRY(stub_continue(stub));
    return features->has_non_stop ? wire_expect(&stub->wire, "answer") : NULL;
}

static struct error *resume_with(struct stub *stub, const struct breakpoint *breakpoints,
                                 size_t breakpoint_count, const struct resumption *resumptions,
                                 size_t count, bool *accepted)
{
    /* Without acknowledgements nothing has to wait for a reply, and all goes in one write. */
    bool ahead = stub->takes_breakpoints && !stub->wire.acknowledges && stub->features.vcont;
    TRY(change_breakpoints(stub, breakpoints, breakpoint_count, ahead, accepted));
    if (!*accepted)
        return NULL;
    stub->takes_breakpoints |= breakpoint_count > 0;
    TRY(resume(stub, resumptions, count));
    for (; stub->replies_owed; stub->replies_owed--) {
        TRY(wire_expect(&stub->wire, "answer"));
        if (strcmp(wire_reply(&stub->wire), "OK") != 0)
            *accepted = false;
    }
    return *accepted ? NULL : error_create("the stub refused a breakpoint after taking others");
}

struct error *stub_step(struct stub *stub, const struct resumption *steps, size_t count)
{
    return resume_with(stub, NULL, 0, steps, count, &(bool){false});
}

struct error *stub_run_to(struct stub *stub, uint64_t thread, const struct breakpoint *breakpoints,
                          size_t count, bool *accepted)
{
    return resume_with(stub, breakpoints, count, &(struct resumption){.thread = thread}, 1,
                       accepted);
}

static void parse_stop_field(struct stub *stub, const char *field)
{
    struct stop *stop = &stub->stop;
    uint64_t number = 0;
    if (text_starts_with(field, "thread:")) {
        field += strlen("thread:");
        if (stub_parse_thread(&field, &number))
            stop->thread = number;
    } else if (text_starts_with(field, "create:")) {
        stop->kind = STOP_THREAD_BEGAN;
    } else if (text_starts_with(field, "exec:")) {
        stop->kind = STOP_EXEC;
    } else if (hex_parse_number(&field, &number) && *field == ':') {
        for (unsigned role = 0; role < ROLE_COUNT; role++)
            if (stub->layout.places[role].number == number)
                register_file_parse(&stop->registers, &stub->layout, role, field + 1);
    }
}

static enum stop_kind kind_of_signal(struct stub *stub, uint8_t signal)
{
    if (signal == STUB_SIGINT && stub->halt_is_owed) {
        stub->halt_is_owed = false;
        return STOP_HALT;
    }
    if (signal == STUB_SIGTRAP)
        return STOP_TRAP;
    return signal && stub->features.is_process ? STOP_SIGNAL : STOP_HALT;
}

bool stub_parse_stop(struct stub *stub)
{
    const char *reply = wire_reply(&stub->wire);
    const char *rest = reply + 1;
    uint8_t signal = 0;
    uint64_t status = 0;
    if ((reply[0] == 'W' || reply[0] == 'X') && hex_parse_number(&rest, &status)) {
        stub->stop = (struct stop){.kind = STOP_EXITED};
    } else if (!strcmp(reply, "N")) { /* none of the threads that were resumed is left */
        stub->stop = (struct stop){.kind = STOP_THREAD_ENDED};
    } else if (reply[0] == 'w' && hex_parse_number(&rest, &status) && *rest++ == ';') {
        stub->stop = (struct stop){.kind = STOP_THREAD_ENDED};
        stub->register_thread = 0;
        return stub_parse_thread(&rest, &stub->stop.thread);
    } else if ((reply[0] == 'S' || reply[0] == 'T') && hex_parse_bytes(rest, &signal, 1)) {
        stub->stop = (struct stop){.kind = kind_of_signal(stub, signal), .signal = signal};
        for (const char *field = reply + 3; field; field = strchr(field, ';')) {
            field += *field == ';';
            parse_stop_field(stub, field);
        }
    } else {
        return false;
    }
    stub->register_thread = stub->stop.thread;
    return true;
}

/* Takes the packet that has come while the target ran. */
static struct error *handle_packet(struct stub *stub)
{
    if (stub_parse_stop(stub)) {
        stub->running = false;
        return NULL;
    }
    const char *reply = wire_reply(&stub->wire);
    if (reply[0] == 'F') { /* semihosting wants a system call made: EPERM */
        wire_queue(&stub->wire, "F-1,1");
        return NULL;
    }
    if (!strcmp(reply, "OK")) /* some probes confirm the resume */
        return NULL;
    stub->running = false;
    return wire_unexpected(&stub->wire, "the target to run");
}

struct error *stub_wait(struct stub *stub, uint64_t deadline)
{
    bool received = false;
    do {
        TRY(wire_receive(&stub->wire, deadline, &received));
        if (received)
            TRY(handle_packet(stub));
    } while (received && stub->running && clock_now() < deadline);
    return NULL;
}

struct error *stub_halt(struct stub *stub)
{
    if (stub->running)
        TRY(stub_wait(stub, 0));
    if (!stub->running)
        return NULL;
    /* pyOCD drops an interrupt that overtakes the resume. Other stubs would answer each one. */
    bool repeats = stub->features.has_non_stop && !stub->features.is_process;
    uint64_t deadline = clock_now() + stub->wire.timeout;
    stub->halt_is_owed = true;
    do {
        wire_queue_interrupt(&stub->wire);
        TRY(stub_wait(stub, repeats ? MIN(deadline, clock_now() + INTERRUPT_INTERVAL) : deadline));
    } while (stub->running && clock_now() < deadline);
    if (!stub->running)
        return NULL;
    stub->wire.broken = true;
    struct error *error = error_create("the stub did not halt the target within %g s",
                                       clock_seconds(stub->wire.timeout));
    if (stub->features.is_qemu && stub->features.is_process)
        return error_remedy(error, "QEMU's user mode cannot halt a program; trace it with --qemu");
    if (stub->features.is_process) /* it sends SIGINT to the group that has the process's number */
        return error_remedy(error, "gdbserver can halt only a process that leads its process "
                                   "group; start it with setsid");
    return error;
}
