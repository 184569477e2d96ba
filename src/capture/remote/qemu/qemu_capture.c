/* `record --qemu`: traces a guest at the speed of the emulator, through a plugin inside it. */
#include "base/clock.h"
#include "capture/remote/qemu/cpu_logs.h"
#include "capture/remote/qemu/watches.h"
#include "capture/remote/tracing.h"
#include "recording/remote/overlays.h"
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    IDLE_MICROSECONDS = 500,
    FEW_WORDS = SHARED_RING_WORDS / 32
};

#define TICK_INTERVAL (20 * NS_PER_MS)
/* A boot ROM may run at an image's addresses before the image is loaded. */
#define IMAGE_CHECK_DELAY (10 * NS_PER_SECOND)

struct qemu_capture {
    struct session *session;
    struct images images;
    struct emulator emulator;
    struct descriptions descriptions;
    struct cpu_logs logs;
    struct flow *flow;
    struct switch_sites sites;
    struct tasks tasks;
};

static struct error *check_cpu(struct qemu_capture *capture)
{
    struct images *images = &capture->images;
    const char *name = capture->emulator.target_name;
    images->arch = images->arch ?: emulator_arch(&capture->emulator);
    if (!images->arch)
        return error_create("QEMU emulates %s, which footfall cannot follow", name);
    vector_for_each(image, &images->list) {
        const struct binary_info *info = binary_info(image->binary);
        if (!emulator_runs(&capture->emulator, arch_of_isa(info->isa)))
            return error_create("%s is for %s, but QEMU emulates %s", info->path,
                                arch_of_isa(info->isa)->name, name);
    }
    return NULL;
}

static struct error *begin(struct qemu_capture *capture)
{
    struct session *session = capture->session;
    struct recording *recording = session->recording;
    struct images *images = &capture->images;
    TRY(emulator_init(&capture->emulator));
    TRY(images_open(images, session->binaries, &session->request->images));
    if (!images_expect_libraries(images))
        TRY(tracing_check_symbols(session->request, images));
    if (!images_expect_libraries(images) && !emulator_is_user_mode(session->request->command)) {
        overlays_find(images);
        switch_sites_find(&capture->sites, images);
        if (capture->sites.sites.count > SHARED_WATCH_LIMIT) {
            recording_add_note(
                recording,
                "more than %d instructions may switch tasks, so tasks were not told apart",
                SHARED_WATCH_LIMIT);
            switch_sites_deinit(&capture->sites);
            capture->sites = (struct switch_sites){0};
        }
        TRY(watches_write(capture->emulator.log, images, &capture->sites));
    }
    TRY(emulator_start(&capture->emulator, session));
    TRY(check_cpu(capture));

    bool is_process = !capture->emulator.is_system;
    vector_for_each(image, &images->list)
        image->is_overlay &= !is_process;
    recording->info.engine = recording_intern_string(recording, "qemu");
    images_attach(images, recording, session->tracker,
                  is_process ? (uint32_t)session->command.pid : 0, 1);
    TRY(images_place_rest(images, is_process, 0));
    TRY(tracing_begin(session));
    recording->info.start_time = capture->emulator.start_time;

    struct flow_options options = tracing_flow_options(session, images, is_process);
    options.waits_for_start = session->request->start_symbol;
    capture->flow = flow_create(recording, &options);
    capture->tasks = (struct tasks){capture->flow, images, &capture->sites};
    capture->descriptions =
        (struct descriptions){session->request, &capture->emulator, images, capture->flow};
    descriptions_init(&capture->descriptions);
    capture->logs = (struct cpu_logs){session, &capture->descriptions, &capture->tasks};
    return NULL;
}

static bool died_of_fault(const struct launch *launch)
{
    int signal = WIFSIGNALED(launch->wait_status) ? WTERMSIG(launch->wait_status) : 0;
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

static struct error *tick(struct qemu_capture *capture)
{
    if (clock_now() - capture->emulator.start_time > IMAGE_CHECK_DELAY &&
        capture->descriptions.agreeing)
        TRY(descriptions_check_images(&capture->descriptions));
    flow_stop_if_asleep(capture->flow);
    TRY(flow_tick(capture->flow));
    return session_tick(capture->session);
}

static struct error *follow(struct qemu_capture *capture)
{
    struct launch *launch = capture->emulator.launch;
    for (uint64_t next_tick = 0;;) {
        bool has_ended = emulator_has_ended(&capture->emulator);
        bool is_last =
            has_ended || session_should_stop(capture->session) || flow_has_stopped(capture->flow);
        uint64_t words = 0;
        TRY(cpu_logs_read(&capture->logs, &words));
        if (has_ended)
            cpu_logs_close(&capture->logs, died_of_fault(launch));
        if (is_last)
            return NULL;
        if (clock_now() >= next_tick) {
            next_tick = clock_now() + TICK_INTERVAL;
            TRY(tick(capture));
        }
        if (words < FEW_WORDS) /* reading just behind the writer slows it down */
            usleep(IDLE_MICROSECONDS);
    }
}

static void add_notes(const struct qemu_capture *capture)
{
    struct recording *recording = capture->session->recording;
    const struct shared_log *log = capture->emulator.log;
    if (log->untraced_children)
        recording_add_note(recording,
                           "the program forked %u times, and its children were not traced",
                           log->untraced_children);
    if (log->untraced_emulators)
        recording_add_note(recording,
                           "the command started %u more QEMUs, and only the first was traced",
                           log->untraced_emulators);
    tasks_report(&capture->tasks, recording);
    tracing_note_unused_images(recording, &capture->images);
    if (log->untraced_cpus)
        recording_add_note(recording, "%u CPUs or threads beyond the first %d were not traced",
                           log->untraced_cpus, SHARED_CPU_LIMIT);
    if (capture->descriptions.unnamed)
        recording_add_note(
            recording, "%" PRIu64 " blocks of code differ from the image, and are shown by address",
            capture->descriptions.unnamed);
    if (!capture->descriptions.agreeing && capture->images.list.count)
        recording_add_note(
            recording,
            "no code of the image ran; if it was moved, give its address as ELF@ADDRESS");
}

static struct error *record(struct qemu_capture *capture)
{
    struct session *session = capture->session;
    TRY(begin(capture));
    struct error *error = follow(capture);
    session->recording->info.end_time = clock_now();
    add_notes(capture);
    error = error_first(error, flow_finish(capture->flow));
    emulator_end(&capture->emulator, flow_has_stopped(capture->flow));
    error = error_first(error, descriptions_check_images(&capture->descriptions));
    error = error_first(error, tracing_check_symbols(session->request, &capture->images));
    tracing_note_missed(session, flow_has_started(capture->flow), flow_has_stopped(capture->flow));
    return error;
}

static struct error *run(struct session *session)
{
    struct qemu_capture capture = {.session = session};
    struct error *error = record(&capture);
    emulator_deinit(&capture.emulator);
    tasks_deinit(&capture.tasks);
    switch_sites_deinit(&capture.sites);
    cpu_logs_deinit(&capture.logs);
    descriptions_deinit(&capture.descriptions);
    flow_destroy(capture.flow);
    images_deinit(&capture.images);
    return error;
}

static bool accepts(const struct capture_request *request)
{
    return request->target == TARGET_QEMU;
}

static const struct capture qemu_capture = {"qemu", accepts, run};
REGISTRY_ADD(capture, qemu_capture);
