/* Questions for a halted target: its memory, registers, documents and threads. */
#include "capture/remote/protocol/stub.h"

#include "base/memory.h"
#include "base/text.h"
#include "capture/remote/protocol/packet.h"
#include <inttypes.h>
#include <string.h>

enum {
    FRAMING_SIZE = 8, /* of a packet's size, what is not left for its data */
    PAGE_SIZE_GUESS = 4096,
    OBJECT_SIZE_LIMIT = 4 << 20,
    THREAD_LIMIT = 1 << 16,
    SYMBOL_LIMIT = 1024,
};

/* Data comes in pairs of digits, so `E` and one pair is not data. */
static bool is_error(const char *reply)
{
    return reply[0] == 'E' && (strlen(reply) == 3 || reply[1] == '.');
}

struct error *stub_read_memory(struct stub *stub, uint64_t address, void *bytes, size_t size,
                               size_t *read)
{
    size_t most = (stub->features.packet_size - FRAMING_SIZE) / 2;
    for (*read = 0; *read < size;) {
        /* Many stubs fail a whole request if its end is not there. */
        uint64_t next = address + *read;
        size_t wanted = MIN(MIN(size - *read, most), PAGE_SIZE_GUESS - next % PAGE_SIZE_GUESS);
        TRY(wire_ask(&stub->wire, "m%" PRIx64 ",%zx", next, wanted));
        if (stub->running && stub_parse_stop(stub)) {
            stub->running = false;
            return error_create("the target halted, at a breakpoint or because the stub cannot "
                                "read memory while it runs");
        }
        const char *reply = wire_reply(&stub->wire);
        size_t count =
            is_error(reply) ? 0 : hex_parse_bytes(reply, (uint8_t *)bytes + *read, wanted);
        if (!count)
            break;
        *read += count;
    }
    return NULL;
}

struct error *stub_write_memory(struct stub *stub, uint64_t address, const void *bytes, size_t size)
{
    AUTO(buffer_deinit) struct buffer digits = {0};
    for (size_t i = 0; i < size; i++)
        buffer_printf(&digits, "%02x", ((const uint8_t *)bytes)[i]);
    TRY(wire_ask(&stub->wire, "M%" PRIx64 ",%zx:%s", address, size, buffer_string(&digits)));
    return strcmp(wire_reply(&stub->wire), "OK") ? wire_unexpected(&stub->wire, "a write") : NULL;
}

static struct error *select_thread(struct stub *stub, uint64_t thread)
{
    if (!thread || thread == stub->register_thread)
        return NULL;
    TRY(wire_ask(&stub->wire, "Hg%" PRIx64, thread));
    if (is_error(wire_reply(&stub->wire)))
        return error_create("the stub has no thread %" PRIu64, thread);
    stub->register_thread = thread;
    return NULL;
}

struct error *stub_read_registers(struct stub *stub, uint64_t thread, struct register_file *file)
{
    TRY(select_thread(stub, thread));
    TRY(wire_ask(&stub->wire, "g"));
    const char *reply = wire_reply(&stub->wire);
    size_t size = is_error(reply) ? 0 : strlen(reply) / 2;
    for (unsigned role = 0; role < ROLE_COUNT; role++)
        if (stub->layout.places[role].offset < size)
            register_file_parse(file, &stub->layout, role,
                                reply + 2 * (size_t)stub->layout.places[role].offset);
    return register_file_has(file, ROLE_PC) ? NULL : wire_unexpected(&stub->wire, "the registers");
}

struct error *stub_read_register(struct stub *stub, uint64_t thread, unsigned role,
                                 struct register_file *file)
{
    if (register_file_has(file, role) || !stub->layout.places[role].size)
        return NULL;
    if (!stub->features.lacks_single_registers) {
        TRY(select_thread(stub, thread));
        TRY(wire_ask(&stub->wire, "p%" PRIx32, stub->layout.places[role].number));
        register_file_parse(file, &stub->layout, role, wire_reply(&stub->wire));
        stub->features.lacks_single_registers = !stub->wire.reply.size;
    }
    return register_file_has(file, role) ? NULL : stub_read_registers(stub, thread, file);
}

struct error *stub_read_object(struct stub *stub, const char *object, const char *annex,
                               struct buffer *contents)
{
    const struct buffer *reply = &stub->wire.reply;
    for (contents->size = 0; contents->size <= OBJECT_SIZE_LIMIT;) {
        TRY(wire_ask(&stub->wire, "qXfer:%s:read:%s:%zx,%zx", object, annex, contents->size,
                     stub->features.packet_size - FRAMING_SIZE));
        char mark = wire_reply(&stub->wire)[0];
        if (!contents->size && (!mark || mark == 'E'))
            return NULL;
        if (mark != 'l' && (mark != 'm' || reply->size == 1))
            return wire_unexpected(&stub->wire, *annex ? annex : object);
        buffer_append(contents, reply->bytes + 1, reply->size - 1);
        if (mark == 'l')
            return NULL;
    }
    return error_create("the stub's %s is longer than %d bytes", object, OBJECT_SIZE_LIMIT);
}

struct error *stub_read_document(struct stub *stub, const char *object, const char *annex,
                                 xml_document *document)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    TRY(stub_read_object(stub, object, annex, &text));
    return text.size ? xml_parse(&text, *annex ? annex : object, document) : NULL;
}

bool stub_parse_thread(const char **text, uint64_t *thread)
{
    if (**text == 'p') {
        ++*text;
        if (!hex_parse_number(text, thread) || **text != '.')
            return false;
        ++*text;
    }
    return hex_parse_number(text, thread);
}

/* pyOCD lists its threads in no other way. */
static struct error *threads_from_document(struct stub *stub, u64_vector *threads)
{
    AUTO(xml_document_deinit) xml_document document = {0};
    TRY(stub_read_document(stub, "threads", "", &document));
    vector_for_each(element, &document) {
        const char *id = xml_attribute(element, "id");
        uint64_t thread = 0;
        if (threads->count < THREAD_LIMIT && stub_parse_thread(&id, &thread))
            vector_push(threads, thread);
    }
    return NULL;
}

struct error *stub_list_threads(struct stub *stub, u64_vector *threads)
{
    threads->count = 0;
    TRY(wire_ask(&stub->wire, "qfThreadInfo"));
    for (const char *next; *(next = wire_reply(&stub->wire)) == 'm';) {
        do {
            next++;
            if (threads->count == THREAD_LIMIT ||
                !stub_parse_thread(&next, vector_push(threads, 0)))
                return wire_unexpected(&stub->wire, "its threads");
        } while (*next == ',');
        TRY(wire_ask(&stub->wire, "qsThreadInfo"));
    }
    if (!threads->count && stub->features.threads_document)
        TRY(threads_from_document(stub, threads));
    if (!threads->count)
        vector_push(threads, 0);
    return NULL;
}

static struct error *name_from_document(struct stub *stub, uint64_t thread, char **name)
{
    AUTO(xml_document_deinit) xml_document document = {0};
    TRY(stub_read_document(stub, "threads", "", &document));
    vector_for_each(element, &document) {
        const char *id = xml_attribute(element, "id");
        uint64_t listed = 0;
        if (*name || !stub_parse_thread(&id, &listed) || listed != thread)
            continue;
        if (*xml_attribute(element, "name"))
            *name = string_copy(xml_attribute(element, "name"));
    }
    return NULL;
}

struct error *stub_thread_name(struct stub *stub, uint64_t thread, char **name)
{
    *name = NULL;
    if (stub->features.threads_document)
        TRY(name_from_document(stub, thread, name));
    if (*name || !thread || stub->features.is_qemu) /* QEMU gives the state of the moment */
        return NULL;
    TRY(wire_ask(&stub->wire, "qThreadExtraInfo,%" PRIx64, thread));
    const char *reply = wire_reply(&stub->wire);
    if (*reply && !is_error(reply))
        *name = hex_parse_string(reply);
    if (*name && text_starts_with(*name, "Name: ")) { /* OpenOCD's "Name: idle, State: Running" */
        AUTO_FREE char *whole = *name;
        const char *start = whole + strlen("Name: ");
        *name = memory_copy(start, (size_t)((strstr(start, ", ") ?: strchr(start, 0)) - start));
    }
    return NULL;
}

struct error *stub_current_thread(struct stub *stub, uint64_t *thread)
{
    *thread = stub->stop.thread;
    if (*thread || stub->features.lacks_threads)
        return NULL;
    TRY(wire_ask(&stub->wire, "qC"));
    const char *reply = wire_reply(&stub->wire);
    if (!text_starts_with(reply, "QC") || !stub_parse_thread(&(const char *){reply + 2}, thread) ||
        *thread == UINT64_MAX)
        *thread = 0;
    stub->features.lacks_threads = !*reply;
    return NULL;
}

struct error *stub_offer_symbols(struct stub *stub,
                                 bool (*find)(void *context, const char *name, uint64_t *address),
                                 void *context, bool *asked)
{
    struct wire *wire = &stub->wire;
    TRY(wire_ask(wire, "qSymbol::"));
    *asked = text_starts_with(wire_reply(wire), "qSymbol:");
    for (int i = 0; i < SYMBOL_LIMIT && text_starts_with(wire_reply(wire), "qSymbol:"); i++) {
        AUTO_FREE char *name = hex_parse_string(wire_reply(wire) + strlen("qSymbol:"));
        AUTO(buffer_deinit) struct buffer answer = {0};
        uint64_t address = 0;
        buffer_append_string(&answer, "qSymbol:");
        if (find(context, name, &address))
            buffer_printf(&answer, "%08" PRIx64, address);
        buffer_append_byte(&answer, ':');
        hex_append_string(&answer, name);
        wire_queue(wire, buffer_string(&answer));
        TRY(wire_expect(wire, "answer"));
    }
    /* pyOCD reads tasks only if it had the symbols on first resuming the core, or is told to. */
    AUTO(buffer_deinit) struct buffer output = {0};
    return *asked && stub->features.has_non_stop ? stub_monitor(stub, "threads enable", &output)
                                                 : NULL;
}

struct error *stub_monitor(struct stub *stub, const char *command, struct buffer *output)
{
    AUTO(buffer_deinit) struct buffer request = {0};
    buffer_append_string(&request, "qRcmd,");
    hex_append_string(&request, command);
    wire_queue(&stub->wire, buffer_string(&request));
    stub->wire.monitor_output = output;
    struct error *error = wire_expect(&stub->wire, "answer");
    stub->wire.monitor_output = NULL;
    uint8_t first = 0;
    if (!error && !is_error(wire_reply(&stub->wire)) &&
        hex_parse_bytes(wire_reply(&stub->wire), &first, 1)) { /* the reply is the output */
        AUTO_FREE char *text = hex_parse_string(wire_reply(&stub->wire));
        buffer_append_string(output, text);
    }
    return error;
}
