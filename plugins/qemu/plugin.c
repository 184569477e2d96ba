/*
 * footfall's plugin for QEMU. It logs each block as it begins, and decides nothing.
 *
 * A fault can end a block anywhere, so each instruction but the first also counts itself, and the
 * next block looks at the count. QEMU can do that addition in line, but before version 2 of its
 * interface only on one counter for all CPUs: there, a guest with several has to make a call.
 */
#include "files.h"
#include "guest.h"
#include "qemu_api.h"
#include "rings.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    FULLEST_BLOCK = 512,
    X86_PAGE = 4096,
    LONGEST_X86_INSTRUCTION = 15,
    LONGEST_OTHER_INSTRUCTION = 4
};

/* QEMU gives most hooks no context, so this has to be global. */
static struct {
    struct ring_writer cpus[SHARED_CPU_LIMIT];
    struct shared_log *log;
    qemu_id id;
    struct qemu_scoreboard *scoreboard;        /* holds `progress`, from version 2 */
    qemu_instruction_copier *copy_instruction; /* from version 3 */
    bool is_system, is_x86, has_several_cpus;

    pthread_mutex_t lock; /* over the descriptions, and what follows */
    uint32_t block_count;
    struct known_mappings mappings;
} plugin = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A block's hook gets its number in the low half, and its first `progress` in the high half. */
static void *block_data(uint32_t number, size_t instructions, bool awaits_access)
{
    uint32_t progress = (uint32_t)(1 - instructions) - (awaits_access ? SHARED_AWAITS_ACCESS : 0);
    return (void *)(uintptr_t)((uint64_t)progress << 32 | number);
}

static uint64_t *progress_of(unsigned cpu)
{
    return plugin.scoreboard ? qemu_plugin_scoreboard_find(plugin.scoreboard, cpu)
                             : &plugin.log->cpus[cpu].progress;
}

static void log_registers(struct ring_writer *writer, bool with_stack)
{
    struct shared_registers registers;
    writer->wants_registers = false;
    if (guest_read_registers((unsigned)(writer - plugin.cpus), with_stack, &registers))
        ring_put_event(writer, plugin.log, EVENT_REGISTERS, &registers, sizeof(registers));
}

__attribute__((noinline)) static void log_with_care(struct ring_writer *writer, uint64_t progress,
                                                    uint32_t number)
{
    if ((uint32_t)progress)
        ring_put(writer, SHARED_CUT | shared_cut_value(progress));
    if (writer->head >= writer->next_checkpoint)
        ring_checkpoint(writer, plugin.log);
    if (writer->wants_registers)
        log_registers(writer, plugin.is_x86);
    ring_put(writer, number);
}

static inline void log_block(unsigned cpu, uint64_t *progress, uintptr_t data)
{
    struct ring_writer *writer = &plugin.cpus[cpu];
    uint64_t before = *progress;
    *progress = data >> 32;
    if (__builtin_expect((uint32_t)before || writer->head >= writer->next_checkpoint, false))
        log_with_care(writer, before, (uint32_t)data);
    else
        ring_put(writer, (uint32_t)data);
}

static void on_block(unsigned cpu, void *data)
{
    if (cpu < SHARED_CPU_LIMIT)
        log_block(cpu, progress_of(cpu), (uintptr_t)data);
}

/* For blocks that count in line on the first CPU's counter. A new thread can run one in the moment
 * before they are discarded. */
static void on_block_of_first_cpu(unsigned cpu, void *data)
{
    if (__builtin_expect(cpu, 0))
        on_block(cpu, block_data((uint32_t)(uintptr_t)data, 1, false));
    else
        log_block(0, &plugin.cpus[0].ring->progress, (uintptr_t)data);
}

static void on_trap_entry(unsigned cpu, void *data)
{
    if (cpu >= SHARED_CPU_LIMIT)
        return;
    log_registers(&plugin.cpus[cpu], true);
    on_block(cpu, data);
}

static void log_restore(unsigned cpu, uint64_t address)
{
    struct shared_log *log = plugin.log;
    struct shared_restore event = {address};
    rtos_read_task(&log->rtos, cpu, guest_read, (void *)(uintptr_t)cpu, event.task_name);
    event.sequence = __atomic_fetch_add(&log->restores, 1, __ATOMIC_ACQ_REL);
    ring_put_event(&plugin.cpus[cpu], log, EVENT_RESTORE, &event, sizeof(event));
    plugin.cpus[cpu].next_checkpoint = 0; /* the next task begins with the time */
}

static void on_task_start(unsigned cpu, void *data)
{
    if (cpu < SHARED_CPU_LIMIT)
        log_restore(cpu, 0);
}

/* An instruction may make several accesses, the lowest first. Physical addresses tell processes
 * apart that keep their registers at the same virtual one. */
static void on_watched_access(unsigned cpu, uint32_t access, uint64_t address, void *data)
{
    const struct shared_watch *watch = data;
    if (cpu >= SHARED_CPU_LIMIT)
        return;
    struct ring_writer *writer = &plugin.cpus[cpu];
    if (writer->watched_head == writer->head && writer->watched_address == watch->address)
        return;
    const void *hardware =
        qemu_plugin_hwaddr_phys_addr ? qemu_plugin_get_hwaddr(access, address) : NULL;
    address = (hardware ? qemu_plugin_hwaddr_phys_addr(hardware) : address) + watch->offset;
    if (watch->kinds & WATCH_RESTORE)
        log_restore(cpu, address);
    else
        ring_put_event(writer, plugin.log, EVENT_SAVE, &address, sizeof(address));
    writer->watched_head = writer->head;
    writer->watched_address = watch->address;
}

static int compare_watch(const void *address, const void *watch)
{
    uint64_t first = *(const uint64_t *)address,
             second = ((const struct shared_watch *)watch)->address;
    return (first > second) - (first < second);
}

/* Gives the instruction's enum watch_kind. */
static unsigned watch_instruction(struct qemu_instruction *instruction)
{
    uint64_t address = qemu_plugin_insn_vaddr(instruction);
    struct shared_watch *watch = bsearch(&address, plugin.log->watches, plugin.log->watch_count,
                                         sizeof(*watch), compare_watch);
    if (!watch || !plugin.is_system)
        return 0;
    if (watch->kinds & (WATCH_SAVE | WATCH_RESTORE))
        qemu_plugin_register_vcpu_mem_cb(instruction, on_watched_access, QEMU_NO_REGISTERS,
                                         QEMU_READS_AND_WRITES, watch);
    if (watch->kinds & WATCH_START)
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_task_start, QEMU_NO_REGISTERS, NULL);
    return watch->kinds;
}

static void on_instruction(unsigned cpu, void *data)
{
    if (cpu < SHARED_CPU_LIMIT)
        plugin.log->cpus[cpu].progress++;
}

/* Of a block's last instruction, or of one that QEMU does again in the middle of another block. */
static void on_access(unsigned cpu, uint32_t access, uint64_t address, void *data)
{
    if (cpu < SHARED_CPU_LIMIT) {
        uint64_t *progress = progress_of(cpu);
        *progress = (uint16_t)*progress ? *progress | SHARED_ACCESS : 0;
    }
}

/* Near a page's end QEMU 7.2 looks at the next Thumb instruction, and counts those bytes too. */
static size_t length_of(const struct qemu_block *block, size_t index)
{
    const struct qemu_instruction *instruction = qemu_plugin_tb_get_insn(block, index);
    size_t length = qemu_plugin_insn_size(instruction);
    if (index + 1 == qemu_plugin_tb_n_insns(block))
        return length;
    uint64_t distance = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, index + 1)) -
                        qemu_plugin_insn_vaddr(instruction);
    return distance < length ? distance : length;
}

/* QEMU ends a block at an ordinary instruction when the block is full, or when the next instruction
 * does not lie wholly within its page. */
static bool may_end_anywhere(const struct qemu_block *block, size_t count)
{
    uint64_t page = plugin.is_x86 ? X86_PAGE : SHARED_PAGE_SIZE;
    uint64_t longest = plugin.is_x86 ? LONGEST_X86_INSTRUCTION : LONGEST_OTHER_INSTRUCTION;
    uint64_t start = qemu_plugin_tb_vaddr(block), end = start;
    for (size_t i = 0; i < count; i++)
        end += length_of(block, i);
    return count >= FULLEST_BLOCK || -end % page < longest ||
           (count == 1 && end / page != start / page);
}

static void describe_overlay(uint64_t address, const uint8_t *host_address)
{
    uint64_t offset = address % SHARED_PAGE_SIZE;
    for (uint32_t i = 0; host_address && i < plugin.log->overlay_count; i++)
        if (address >= plugin.log->overlays[i].start && address < plugin.log->overlays[i].end)
            return log_describe(
                plugin.log,
                &(struct shared_record){RECORD_PAGE, SHARED_PAGE_SIZE, address - offset},
                host_address - offset);
}

static uint32_t describe_block(const struct qemu_block *block, size_t count)
{
    uint8_t payload[SHARED_PAYLOAD_LIMIT];
    size_t size = count;
    for (size_t i = 0; i < count; i++) {
        const struct qemu_instruction *instruction = qemu_plugin_tb_get_insn(block, i);
        size_t length = length_of(block, i);
        if (size + length > sizeof(payload))
            abort();
        payload[i] = (uint8_t)length;
        if (plugin.copy_instruction)
            plugin.copy_instruction(instruction, payload + size, length);
        else
            memcpy(payload + size, qemu_instruction_bytes(instruction), length);
        size += length;
    }
    uint64_t address = qemu_plugin_tb_vaddr(block);
    pthread_mutex_lock(&plugin.lock);
    const uint8_t *host_address = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0));
    if (plugin.is_system)
        describe_overlay(address, host_address);
    else
        describe_file(plugin.log, &plugin.mappings, address, (uintptr_t)host_address);
    log_describe(plugin.log, &(struct shared_record){RECORD_BLOCK, (uint32_t)size, address, count},
                 payload);
    uint32_t number = plugin.block_count++;
    pthread_mutex_unlock(&plugin.lock);
    return number;
}

static void count_instruction(struct qemu_instruction *instruction)
{
    if (plugin.scoreboard)
        qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(
            instruction, QEMU_ADD, (struct qemu_counter){plugin.scoreboard}, 1);
    else if (plugin.has_several_cpus)
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_instruction, QEMU_NO_REGISTERS,
                                               NULL);
    else
        qemu_plugin_register_vcpu_insn_exec_inline(instruction, QEMU_ADD, progress_of(0), 1);
}

static void on_translation(struct qemu_block *block)
{
    size_t count = qemu_plugin_tb_n_insns(block);
    if (!count)
        return;
    bool is_for_any_cpu = plugin.scoreboard || plugin.has_several_cpus;
    bool awaits_access = may_end_anywhere(block, count);
    qemu_run_hook *hook = is_for_any_cpu ? on_block : on_block_of_first_cpu;
    if (watch_instruction(qemu_plugin_tb_get_insn(block, 0)) & WATCH_TRAP_ENTRY)
        hook = on_trap_entry;
    qemu_plugin_register_vcpu_tb_exec_cb(
        block, hook, plugin.is_system ? QEMU_READS_REGISTERS : QEMU_NO_REGISTERS,
        block_data(describe_block(block, count), count, awaits_access));
    for (size_t i = 1; i < count; i++) {
        count_instruction(qemu_plugin_tb_get_insn(block, i));
        watch_instruction(qemu_plugin_tb_get_insn(block, i));
    }
    /* A new block runs next, on a CPU that QEMU does not name. */
    for (unsigned cpu = 0; plugin.is_system && hook != on_trap_entry && cpu < plugin.log->cpu_count;
         cpu++) {
        __atomic_store_n(&plugin.cpus[cpu].wants_registers, true, __ATOMIC_RELAXED);
        __atomic_store_n(&plugin.cpus[cpu].next_checkpoint, 0, __ATOMIC_RELAXED);
    }
    if (awaits_access || (count == 1 && plugin.is_system))
        qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, count - 1), on_access,
                                         QEMU_NO_REGISTERS, QEMU_READS_AND_WRITES, NULL);
}

/* It has been away, so its next block needs the time. */
static void on_resume(unsigned cpu)
{
    if (cpu < SHARED_CPU_LIMIT)
        plugin.cpus[cpu].next_checkpoint = 0;
}

static void on_system_call_return(unsigned cpu)
{
    __atomic_store_n(&plugin.mappings.stale, true, __ATOMIC_RELAXED);
    on_resume(cpu);
}

static void on_thread_exit(unsigned cpu)
{
    if (cpu < SHARED_CPU_LIMIT && !plugin.is_system) {
        ring_checkpoint(&plugin.cpus[cpu], plugin.log);
        ring_put(&plugin.cpus[cpu], SHARED_END);
        on_resume(cpu);
    }
}

static void on_exit_of_qemu(void)
{
    for (unsigned cpu = 0; plugin.scoreboard && cpu < plugin.log->cpu_count; cpu++)
        plugin.log->cpus[cpu].progress = *progress_of(cpu);
}

static void register_hooks(qemu_id id);

static void on_blocks_discarded(qemu_id id)
{
    *progress_of(0) = 0;
    register_hooks(id);
}

static void on_new_cpu(unsigned cpu)
{
    pthread_mutex_lock(&plugin.lock);
    if (cpu >= SHARED_CPU_LIMIT)
        plugin.log->untraced_cpus++;
    else if (cpu >= plugin.log->cpu_count)
        __atomic_store_n(&plugin.log->cpu_count, cpu + 1, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&plugin.lock);
    if (cpu && !plugin.has_several_cpus && !plugin.scoreboard) {
        plugin.has_several_cpus = true;
        qemu_plugin_reset(plugin.id, on_blocks_discarded);
    }
}

/* Before version 7, a hook gets the plugin's id ahead of its arguments. */
#define DEFINE_WITH_ID(hook, type) \
    static void hook##_with_id(qemu_id id, type argument) \
    { \
        hook(argument); \
    }
DEFINE_WITH_ID(on_new_cpu, unsigned)
DEFINE_WITH_ID(on_thread_exit, unsigned)
DEFINE_WITH_ID(on_resume, unsigned)
DEFINE_WITH_ID(on_system_call_return, unsigned)
DEFINE_WITH_ID(on_translation, struct qemu_block *)

#define HOOK(hook) (qemu_plugin_version >= 7 ? (qemu_hook *)(hook) : (qemu_hook *)hook##_with_id)

static void register_hooks(qemu_id id)
{
    qemu_plugin_register_vcpu_init_cb(id, HOOK(on_new_cpu), NULL);
    qemu_plugin_register_vcpu_exit_cb(id, HOOK(on_thread_exit), NULL);
    qemu_plugin_register_vcpu_resume_cb(id, HOOK(on_resume), NULL);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, HOOK(on_system_call_return), NULL);
    qemu_plugin_register_vcpu_tb_trans_cb(id, HOOK(on_translation), NULL);
    qemu_plugin_register_atexit_cb(id, on_exit_of_qemu, NULL);
}

static void on_fork_in_child(void)
{
    pthread_mutex_init(&plugin.lock, NULL);
    log_abandon(plugin.log);
}

int qemu_plugin_install(qemu_id id, const struct qemu_info *info, int count, char **arguments)
{
    const char *prefix = "log=";
    if (count == 1 && !strncmp(arguments[0], prefix, strlen(prefix)))
        plugin.log = log_open(arguments[0] + strlen(prefix));
    struct shared_log *log = plugin.log;
    if (!log) {
        fputs("this plugin serves only `footfall record --qemu`, of its own version\n", stderr);
        return 1;
    }
    if (!log_claim(log))
        return 0;
    plugin.id = id;
    log->api_version = (uint32_t)info->version;
    if (info->version > NEWEST_PLUGIN_API || (info->version >= 7) != (qemu_plugin_version >= 7)) {
        __atomic_store_n(&log->state, PLUGIN_UNKNOWN_API, __ATOMIC_RELEASE);
        return 1;
    }
    log->is_system = plugin.is_system = info->is_system;
    snprintf(log->target_name, sizeof(log->target_name), "%s", info->target_name);
    plugin.is_x86 = !strcmp(info->target_name, "x86_64") || !strcmp(info->target_name, "i386");
    plugin.has_several_cpus = info->is_system && info->cpus.most > 1;
    if (info->version >= 2)
        plugin.scoreboard = qemu_plugin_scoreboard_new(128); /* so that CPUs share no cache line */
    if (info->version >= 3)
        plugin.copy_instruction = dlsym(RTLD_DEFAULT, "qemu_plugin_insn_data");
    for (unsigned cpu = 0; cpu < SHARED_CPU_LIMIT; cpu++)
        plugin.cpus[cpu] = (struct ring_writer){.ring = &log->cpus[cpu], .time = log->start_time};

    pthread_atfork(NULL, NULL, on_fork_in_child);
    guest_init(info->target_name);
    if (getppid() == log->recorder_pid)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    register_hooks(id);
    __atomic_store_n(&log->state, PLUGIN_READY, __ATOMIC_RELEASE);
    return 0;
}
