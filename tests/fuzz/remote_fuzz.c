/* A stub that says anything. Each line of the input is sent as a packet, unless it begins with a
 * backslash, which sends the rest as it is. */
#include "capture/remote/protocol/packet.h"
#include "capture/remote/protocol/stub.h"
#include <string.h>
#include <sys/socket.h>

enum {
    INPUT_LIMIT = 32768 /* what a socket holds without a reader */
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void frame_lines(const uint8_t *bytes, size_t size, struct buffer *sent)
{
    for (const uint8_t *line = bytes, *end; line < bytes + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(bytes + size - line)) ?: bytes + size - 1;
        if (*line == '\\' && line < end) {
            buffer_append(sent, line + 1, (size_t)(end - line - 1));
            continue;
        }
        uint8_t sum = 0;
        buffer_append_byte(sent, '$');
        for (const uint8_t *next = line; next < end; sum += *next++)
            buffer_append_byte(sent, *next);
        buffer_printf(sent, "#%02x", sum);
    }
}

static bool find_symbol(void *context, const char *name, uint64_t *address)
{
    *address = strlen(name);
    return *address % 2;
}

static struct error *converse(struct stub *stub)
{
    AUTO(vector_deinit) u64_vector threads = {0};
    AUTO_FREE char *name = NULL;
    struct register_file registers = {0};
    uint8_t memory[300];
    TRY(stub_connect(stub, arch_of_isa(ISA_ARM)));
    TRY(stub_list_threads(stub, &threads));
    TRY(stub_thread_name(stub, threads.items[0], &name));
    TRY(stub_read_memory(stub, 0xff0, memory, sizeof(memory), &(size_t){0}));
    TRY(stub_offer_symbols(stub, find_symbol, NULL, &(bool){false}));
    TRY(stub_current_thread(stub, &(uint64_t){0}));
    TRY(stub_step_into_interrupts(stub));
    for (int i = 0; i < 2; i++) {
        TRY(stub_run_to(stub, threads.items[0], &(struct breakpoint){(uint64_t)i, 2}, 1,
                        &(bool){false}));
        TRY(stub_halt(stub));
        TRY(stub_read_register(stub, threads.items[0], ROLE_PC, &registers));
    }
    register_file_general(&registers, &stub->layout, stub->layout.arch);
    return stub_release(stub);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int pair[2];
    if (size > INPUT_LIMIT || socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
        return 0;
    AUTO_CLOSE int theirs = pair[1];
    AUTO(buffer_deinit) struct buffer sent = {0};
    frame_lines(bytes, size, &sent);
    send(theirs, sent.bytes, sent.size, MSG_DONTWAIT);
    shutdown(theirs, SHUT_WR);

    struct stub stub = {0};
    wire_init(&stub.wire, pair[0], NULL);
    stub.wire.timeout = 1000000;
    error_discard(converse(&stub));
    stub_deinit(&stub);
    return 0;
}
