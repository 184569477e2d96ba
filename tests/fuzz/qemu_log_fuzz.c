/* The log that QEMU's plugin writes. The first byte picks the CPU and the mode. Pieces follow: a
 * byte for the ring, a byte for how many words, and the words. */
#include "base/cursor.h"
#include "capture/remote/qemu/cpu_logs.h"
#include "capture/remote/tracing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    CPUS = 3,
    SWITCHER_START = 0x2000, /* each instruction from here on may switch tasks */
    SWITCHER_END = 0x2020,
};

static struct error *take_pieces(struct cpu_logs *logs, struct shared_log *log, struct cursor input)
{
    log->cpu_count = CPUS;
    log->restores = UINT64_MAX;
    while (cursor_remaining(&input)) {
        unsigned choice = cursor_u8(&input) % (CPUS + 1);
        struct shared_ring *ring = choice < CPUS ? &log->cpus[choice] : &log->descriptions;
        for (unsigned count = cursor_u8(&input); count && cursor_remaining(&input); count--)
            ring->words[ring->head++ % SHARED_RING_WORDS] = cursor_u32(&input);
        TRY(cpu_logs_read(logs, &(uint64_t){0}));
    }
    cpu_logs_close(logs, log->cpus[0].head % 2);
    return NULL;
}

static void read_log(struct session *session, struct emulator *emulator, struct images *images,
                     struct cursor input)
{
    AUTO(switch_sites_deinit) struct switch_sites sites = {.has_scheduler = true};
    for (uint64_t address = SWITCHER_START; address < SWITCHER_END; address++)
        map_add(&sites.sites, address)->value = address & 8 ? SITE_START : SITE_RESUME;
    struct flow_options options = tracing_flow_options(session, images, !emulator->is_system);
    struct flow *flow = flow_create(session->recording, &options);
    struct tasks tasks = {flow, images, &sites};
    struct descriptions descriptions = {session->request, emulator, images, flow};
    descriptions_init(&descriptions);
    struct cpu_logs logs = {session, &descriptions, &tasks};
    error_discard(take_pieces(&logs, emulator->log, input));
    error_discard(flow_finish(flow));
    tasks_deinit(&tasks);
    cpu_logs_deinit(&logs);
    descriptions_deinit(&descriptions);
    flow_destroy(flow);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    uint8_t mode = cursor_u8(&input);
    struct capture_request request = {.counts = mode & 0x40};
    struct session session = {.request = &request, .recording = recording_create()};
    session.binaries = binaries_create(&session.binaries_options);
    session.tracker = tracker_create(session.recording, session.binaries, false);
    struct images images = {.arch = arch_of_isa(ISA_X86_64 + (mode & 0x3f) % ISA_RISCV64)};
    struct emulator emulator;
    if (error_discard(emulator_init(&emulator)) ||
        error_discard(images_open(&images, session.binaries, &request.images)))
        abort();
    emulator.is_system = mode & 0x80;
    images_attach(&images, session.recording, session.tracker, 0, 1);
    read_log(&session, &emulator, &images, input);
    emulator_deinit(&emulator);
    images_deinit(&images);
    tracker_destroy(session.tracker);
    binaries_destroy(session.binaries);
    recording_destroy(session.recording);
    return 0;
}
