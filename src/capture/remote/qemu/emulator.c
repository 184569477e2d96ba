#include "capture/remote/qemu/emulator.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/remote/qemu/plugin_path.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define PLUGIN_TIMEOUT (30 * NS_PER_SECOND)
#define GUEST_TIMEOUT (5 * NS_PER_SECOND)
#define EXIT_TIMEOUT (5 * NS_PER_SECOND)
#define STUB_REMEDY \
    "start QEMU yourself with `-S -gdb tcp:localhost:1234`, and trace it through its GDB stub " \
    "with `footfall record --trace --remote :1234`"

enum {
    POLL_MICROSECONDS = 1000
};

/* The descriptor is left open across exec, for the plugin. */
static struct error *create_log(struct emulator *emulator, int *descriptor)
{
    *descriptor = memfd_create("footfall-qemu", MFD_ALLOW_SEALING);
    if (*descriptor < 0 || ftruncate(*descriptor, sizeof(struct shared_log)) ||
        fcntl(*descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))
        return error_errno(errno, "cannot create the log to share with QEMU");
    struct shared_log *log =
        mmap(NULL, sizeof(*log), PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    if (log == MAP_FAILED)
        return error_errno(errno, "cannot map the log to share with QEMU");
    log->version = SHARED_LOG_VERSION;
    log->recorder_pid = getpid();
    log->start_time = emulator->start_time = clock_now();
    emulator->log = log;
    return NULL;
}

static struct error *refuse_hardware_virtualisation(char *const *command)
{
    for (char *const *word = command + 1; *word; word++)
        if (text_ends_with(*word, "-enable-kvm") || strstr(*word, "accel=kvm") ||
            (text_ends_with(word[-1], "-accel") && text_starts_with(*word, "kvm")))
            return error_remedy(error_create("QEMU's plugins see nothing of a guest under KVM"),
                                "leave KVM out of the command, or " STUB_REMEDY);
    return NULL;
}

/* The plugin goes after the word that is QEMU, as in `nice qemu-arm`. A script that is named
 * otherwise gets it first, to pass on. */
static size_t place_of_plugin(char *const *command)
{
    for (size_t i = 0; command[i]; i++)
        if (text_starts_with(file_base_name(command[i]), "qemu"))
            return i + 1;
    return 1;
}

static struct error *launch_with_plugin(struct emulator *emulator, char *const *command)
{
    AUTO_FREE char *plugin = NULL;
    AUTO_CLOSE int descriptor = -1;
    TRY(plugin_path_find(&plugin));
    TRY(create_log(emulator, &descriptor));

    AUTO(buffer_deinit) struct buffer option = {0};
    buffer_append_string(&option, "file=");
    for (const char *next = plugin; *next; next++)
        buffer_append(&option, *next == ',' ? ",," : next, *next == ',' ? 2 : 1);
    buffer_printf(&option, ",log=%d", descriptor);

    AUTO(vector_deinit) VECTOR(char *) arguments = {0};
    size_t place = place_of_plugin(command);
    for (size_t i = 0; command[i]; i++) {
        vector_push(&arguments, command[i]);
        if (i + 1 == place) {
            vector_push(&arguments, "-plugin");
            vector_push(&arguments, buffer_string(&option));
        }
    }
    vector_push(&arguments, NULL);
    TRY(launch_prepare(emulator->launch, arguments.items));
    launch_release(emulator->launch);
    return NULL;
}

static uint32_t plugin_state(const struct emulator *emulator)
{
    return __atomic_load_n(&emulator->log->state, __ATOMIC_ACQUIRE);
}

static bool guest_has_run(const struct emulator *emulator)
{
    return __atomic_load_n(&emulator->log->descriptions.head, __ATOMIC_ACQUIRE);
}

struct error *emulator_start(struct emulator *emulator, struct session *session)
{
    const char *name = session->request->command[0];
    emulator->launch = &session->command;
    TRY(refuse_hardware_virtualisation(session->request->command));
    TRY(launch_with_plugin(emulator, session->request->command));

    /* A guest may be held at its reset, as by -S, for as long as the user likes. */
    while (!guest_has_run(emulator) && !launch_poll(emulator->launch) &&
           !session_should_stop(session) &&
           clock_now() - emulator->start_time <
               (plugin_state(emulator) == PLUGIN_READY ? GUEST_TIMEOUT : PLUGIN_TIMEOUT))
        usleep(POLL_MICROSECONDS);
    if (emulator->launch->ended)
        TRY(launch_check_exec(emulator->launch));
    if (plugin_state(emulator) == PLUGIN_UNKNOWN_API)
        return error_remedy(
            error_create("%s has version %u of the plugin interface, and footfall knows up to %d",
                         name, emulator->log->api_version, NEWEST_PLUGIN_API),
            STUB_REMEDY);
    if (plugin_state(emulator) != PLUGIN_READY)
        return error_remedy(error_create("%s did not load footfall's plugin", name),
                            "if it was built without plugins, or refuses this one, " STUB_REMEDY);
    if (emulator->launch->ended && !guest_has_run(emulator))
        return error_create("%s ended before its guest ran an instruction", name);
    memcpy(emulator->target_name, emulator->log->target_name, sizeof(emulator->log->target_name));
    emulator->is_system = emulator->log->is_system;
    return NULL;
}

void emulator_end(struct emulator *emulator, bool was_due)
{
    struct launch *launch = emulator->launch;
    if (emulator->log)
        __atomic_store_n(&emulator->log->closed, true, __ATOMIC_RELEASE);
    bool is_running = launch && launch->released && !launch_poll(launch);
    if (is_running) {
        kill(launch->pid, SIGTERM); /* which lets it put the terminal right */
        for (uint64_t deadline = clock_now() + EXIT_TIMEOUT; !launch_poll(launch);
             usleep(POLL_MICROSECONDS))
            if (clock_now() > deadline)
                kill(launch->pid, SIGKILL);
    }
    if (is_running || (launch && was_due))
        launch_set_ended(launch, 0);
    if (emulator->log)
        munmap(TAKE(emulator->log), sizeof(struct shared_log));
}

const char *emulator_cpu_name(enum isa isa)
{
    static const char *const names[ISA_COUNT] = {
        [ISA_X86_64] = "x86_64", [ISA_I386] = "i386",       [ISA_AARCH64] = "aarch64",
        [ISA_ARM] = "arm",       [ISA_RISCV32] = "riscv32", [ISA_RISCV64] = "riscv64",
    };
    return names[isa];
}

const struct arch *emulator_arch(const struct emulator *emulator)
{
    for (unsigned isa = 0; isa < ISA_COUNT; isa++)
        if (emulator_cpu_name(isa) && !strcmp(emulator_cpu_name(isa), emulator->target_name))
            return arch_of_isa(isa);
    return NULL;
}

bool emulator_runs(const struct emulator *emulator, const struct arch *code)
{
    const struct arch *arch = emulator_arch(emulator);
    if (!arch || arch == code)
        return arch;
    return emulator->is_system && ((arch->isa == ISA_X86_64 && code->isa == ISA_I386) ||
                                   (arch->isa == ISA_AARCH64 && code->isa == ISA_ARM));
}
