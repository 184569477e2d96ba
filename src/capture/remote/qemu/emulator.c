#include "capture/remote/qemu/emulator.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/remote/qemu/plugin_path.h"
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

#define PLUGIN_TIMEOUT (30 * NS_PER_SECOND)
#define GUEST_TIMEOUT (5 * NS_PER_SECOND)
#define EXIT_TIMEOUT (5 * NS_PER_SECOND)
#define STUB_REMEDY \
    "start QEMU yourself with `-S -gdb tcp:localhost:1234`, and trace it through its GDB stub " \
    "with `footfall record --trace --remote :1234`"

enum {
    POLL_MICROSECONDS = 1000
};

struct error *emulator_init(struct emulator *emulator)
{
    int descriptor = memfd_create("footfall-qemu", MFD_ALLOW_SEALING | MFD_CLOEXEC);
    *emulator =
        (struct emulator){.log_descriptor = descriptor, .plugin_descriptor = -1, .process = -1};
    if (descriptor < 0 || ftruncate(descriptor, sizeof(struct shared_log)) ||
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))
        return error_errno(errno, "cannot create the log to share with QEMU");
    struct shared_log *log =
        mmap(NULL, sizeof(*log), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (log == MAP_FAILED)
        return error_errno(errno, "cannot map the log to share with QEMU");
    log->version = SHARED_LOG_VERSION;
    log->recorder_pid = getpid();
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

/* A target of `make` or a script may have such a name too, but is no ELF file. */
static bool is_qemu_itself(const char *word)
{
    const char *name = file_base_name(word);
    for (unsigned isa = 0; isa < ISA_COUNT && text_starts_with(name, "qemu-"); isa++)
        if (emulator_cpu_name(isa) && text_ends_with(name, emulator_cpu_name(isa)))
            return true;
    AUTO_FREE char *start =
        strstr(name, "qemu") && name != word ? file_read_text("%s", word) : NULL;
    return text_starts_with(name, "qemu-system-") || (start && text_starts_with(start, ELFMAG));
}

/* The plugin goes after the word that is QEMU, as in `nice qemu-arm`. 0 if there is none. */
static size_t place_of_plugin(char *const *command)
{
    for (size_t i = 0; command[i]; i++)
        if (is_qemu_itself(command[i]))
            return i + 1;
    return 0;
}

bool emulator_is_user_mode(char *const *command)
{
    size_t place = place_of_plugin(command);
    const char *name = place ? file_base_name(command[place - 1]) : "";
    for (unsigned isa = 0; isa < ISA_COUNT && text_starts_with(name, "qemu-"); isa++)
        if (emulator_cpu_name(isa) && !strcmp(name + strlen("qemu-"), emulator_cpu_name(isa)))
            return true;
    return false;
}

/* The plugin then finds QEMU among the programs that the command runs: see plugins/qemu/start.c. */
static struct error *launch_with_preload(struct emulator *emulator, char *const *command,
                                         const char *plugin, const char *option)
{
    /* The list has no way to hold a path with a space or a colon. */
    emulator->plugin_descriptor = open(plugin, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *link = string_format("/proc/%d/fd/%d", getpid(), emulator->plugin_descriptor);
    AUTO_FREE char *others = getenv("LD_PRELOAD") ? string_copy(getenv("LD_PRELOAD")) : NULL;
    AUTO_FREE char *list = string_format("%s%s%s", strpbrk(plugin, " :") ? link : plugin,
                                         others ? ":" : "", others ?: "");
    setenv("LD_PRELOAD", list, true);
    setenv(SHARED_OPTION_VARIABLE, option, true);
    struct error *error = launch_prepare(emulator->launch, command);
    unsetenv(SHARED_OPTION_VARIABLE);
    if (others)
        setenv("LD_PRELOAD", others, true);
    else
        unsetenv("LD_PRELOAD");
    return error;
}

static struct error *launch_with_plugin(struct emulator *emulator, char *const *command)
{
    AUTO_FREE char *plugin = NULL;
    TRY(plugin_path_find(&plugin));
    AUTO(buffer_deinit) struct buffer option = {0};
    buffer_append_string(&option, "file=");
    for (const char *next = plugin; *next; next++)
        buffer_append(&option, *next == ',' ? ",," : next, *next == ',' ? 2 : 1);
    buffer_printf(&option, ",log=/proc/%d/fd/%d", getpid(), emulator->log_descriptor);

    size_t place = place_of_plugin(command);
    if (!place)
        return launch_with_preload(emulator, command, plugin, buffer_string(&option));
    AUTO(vector_deinit) VECTOR(char *) arguments = {0};
    for (size_t i = 0; command[i]; i++) {
        vector_push(&arguments, command[i]);
        if (i + 1 == place) {
            vector_push(&arguments, "-plugin");
            vector_push(&arguments, buffer_string(&option));
        }
    }
    vector_push(&arguments, NULL);
    return launch_prepare(emulator->launch, arguments.items);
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
    emulator->log->start_time = emulator->start_time = clock_now();
    TRY(launch_with_plugin(emulator, session->request->command));
    launch_release(emulator->launch);

    /* A guest may be held at its reset, as by -S, for as long as the user likes. And a command that
     * is not QEMU may first build the guest. */
    bool is_qemu = place_of_plugin(session->request->command);
    while (
        !guest_has_run(emulator) && !launch_poll(emulator->launch) &&
        !session_should_stop(session) &&
        (!is_qemu || clock_now() - emulator->start_time <
                         (plugin_state(emulator) == PLUGIN_READY ? GUEST_TIMEOUT : PLUGIN_TIMEOUT)))
        usleep(POLL_MICROSECONDS);
    if (plugin_state(emulator) == PLUGIN_READY &&
        emulator->log->emulator_pid != emulator->launch->pid)
        emulator->process = pidfd_open(emulator->log->emulator_pid, 0);
    if (emulator->launch->ended)
        TRY(launch_check_exec(emulator->launch));
    if (plugin_state(emulator) == PLUGIN_UNKNOWN_API)
        return error_remedy(
            error_create("%s has version %u of the plugin interface, and footfall knows up to %d",
                         name, emulator->log->api_version, NEWEST_PLUGIN_API),
            STUB_REMEDY);
    if (plugin_state(emulator) != PLUGIN_READY && !is_qemu)
        return error_remedy(
            error_create("%s started no QEMU, or one that did not load footfall's plugin", name),
            "LD_PRELOAD must reach QEMU, so it cannot be static, behind sudo or in a container; "
            "give QEMU's own command after --, or " STUB_REMEDY);
    if (plugin_state(emulator) != PLUGIN_READY)
        return error_remedy(error_create("%s did not load footfall's plugin", name),
                            "if it was built without plugins, or refuses this one, " STUB_REMEDY);
    if (emulator->launch->ended && !guest_has_run(emulator))
        return error_create("%s ended before its guest ran an instruction", name);
    memcpy(emulator->target_name, emulator->log->target_name, sizeof(emulator->log->target_name));
    emulator->is_system = emulator->log->is_system;
    return NULL;
}

static bool ends_within(int process, uint64_t timeout)
{
    return poll(&(struct pollfd){process, POLLIN}, 1, (int)(timeout / NS_PER_MS)) > 0;
}

bool emulator_has_ended(struct emulator *emulator)
{
    bool command_has_ended = launch_poll(emulator->launch);
    return emulator->process < 0 ? command_has_ended : ends_within(emulator->process, 0);
}

static void wait_for_command(struct launch *launch)
{
    for (uint64_t deadline = clock_now() + EXIT_TIMEOUT;
         !launch_poll(launch) && clock_now() < deadline;)
        usleep(POLL_MICROSECONDS);
}

/* SIGTERM lets QEMU put the terminal right. A command that started it may then end by itself. */
static void terminate(struct emulator *emulator)
{
    struct launch *launch = emulator->launch;
    if (emulator->process >= 0) {
        pidfd_send_signal(emulator->process, SIGTERM, NULL, 0);
        if (!ends_within(emulator->process, EXIT_TIMEOUT))
            pidfd_send_signal(emulator->process, SIGKILL, NULL, 0);
        wait_for_command(launch);
    }
    for (int signal = SIGTERM; !launch_poll(launch); signal = SIGKILL) {
        kill(launch->pid, signal);
        wait_for_command(launch);
    }
}

void emulator_end(struct emulator *emulator, bool was_due)
{
    struct launch *launch = emulator->launch;
    if (emulator->log)
        __atomic_store_n(&emulator->log->closed, true, __ATOMIC_RELEASE);
    bool is_running = launch && launch->released && !emulator_has_ended(emulator);
    if (is_running)
        terminate(emulator);
    emulator->launch = NULL;
    cleanup_close(&emulator->process);
    if (is_running || (launch && was_due && launch_poll(launch)))
        launch_set_ended(launch, 0);
}

void emulator_deinit(struct emulator *emulator)
{
    emulator_end(emulator, false);
    if (emulator->log)
        munmap(TAKE(emulator->log), sizeof(struct shared_log));
    cleanup_close(&emulator->log_descriptor);
    cleanup_close(&emulator->plugin_descriptor);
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
