/*
 * footfall's plugin for QEMU. It logs each block as it begins, and decides nothing.
 *
 * A fault can end a block anywhere, so each instruction but the first also counts itself, and the
 * next block looks at the count. QEMU can do that addition in line, but before version 2 of its
 * interface only on one counter for all CPUs: there, a guest with several has to make a call.
 */
#include "files.h"
#include "qemu_api.h"
#include "rings.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    FULLEST_BLOCK = 512,
    SMALLEST_PAGE = 1024,
    X86_PAGE = 4096,
    LONGEST_X86_INSTRUCTION = 15,
    LONGEST_OTHER_INSTRUCTION = 4
};

int qemu_plugin_version;

/* QEMU gives most hooks no context, so this has to be global. */
static struct {
    struct ring_writer cpus[SHARED_CPU_LIMIT];
    struct shared_log *log;
    struct qemu_scoreboard *scoreboard;        /* holds `progress`, from version 2 */
    qemu_instruction_copier *copy_instruction; /* from version 3 */
    bool is_system, is_x86, has_several_cpus;

    pthread_mutex_t lock; /* over the descriptions, and what follows */
    uint32_t block_count;
    struct known_mappings mappings;
} plugin = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* QEMU reads the version after loading the library, and no one number suits every QEMU. */
__attribute__((constructor)) static void choose_version(void)
{
    qemu_plugin_version = qemu_plugin_scoreboard_new ? 2 : 1;
}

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

__attribute__((noinline)) static void log_with_care(struct ring_writer *writer, uint64_t progress,
                                                    uint32_t number)
{
    if ((uint32_t)progress)
        ring_put(writer, SHARED_CUT | shared_cut_value(progress));
    if (writer->head >= writer->next_checkpoint)
        ring_checkpoint(writer, plugin.log);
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

/* QEMU ends a block at an ordinary instruction when the block is full, or when the next instruction
 * does not lie wholly within its page. */
static bool may_end_anywhere(const struct qemu_block *block, size_t count)
{
    uint64_t page = plugin.is_x86 ? X86_PAGE : SMALLEST_PAGE;
    uint64_t longest = plugin.is_x86 ? LONGEST_X86_INSTRUCTION : LONGEST_OTHER_INSTRUCTION;
    uint64_t start = qemu_plugin_tb_vaddr(block), end = start;
    for (size_t i = 0; i < count; i++)
        end += qemu_plugin_insn_size(qemu_plugin_tb_get_insn(block, i));
    return count >= FULLEST_BLOCK || -end % page < longest ||
           (count == 1 && end / page != start / page);
}

static uint32_t describe_block(const struct qemu_block *block, size_t count)
{
    uint8_t payload[SHARED_PAYLOAD_LIMIT];
    size_t size = count;
    for (size_t i = 0; i < count; i++) {
        const struct qemu_instruction *instruction = qemu_plugin_tb_get_insn(block, i);
        size_t length = qemu_plugin_insn_size(instruction);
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
    if (!plugin.is_system)
        describe_file(plugin.log, &plugin.mappings, address,
                      (uintptr_t)qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0)));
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

static void on_translation(qemu_id id, struct qemu_block *block)
{
    size_t count = qemu_plugin_tb_n_insns(block);
    if (!count)
        return;
    bool is_for_any_cpu = plugin.scoreboard || plugin.has_several_cpus;
    bool awaits_access = may_end_anywhere(block, count);
    qemu_plugin_register_vcpu_tb_exec_cb(
        block, is_for_any_cpu ? on_block : on_block_of_first_cpu, QEMU_NO_REGISTERS,
        block_data(describe_block(block, count), count, awaits_access));
    for (size_t i = 1; i < count; i++)
        count_instruction(qemu_plugin_tb_get_insn(block, i));
    if (awaits_access || (count == 1 && plugin.is_system))
        qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, count - 1), on_access,
                                         QEMU_NO_REGISTERS, QEMU_READS_AND_WRITES, NULL);
}

/* It has been away, so its next block needs the time. */
static void on_resume(qemu_id id, unsigned cpu)
{
    if (cpu < SHARED_CPU_LIMIT)
        plugin.cpus[cpu].next_checkpoint = 0;
}

static void on_system_call_return(qemu_id id, unsigned cpu, int64_t number, int64_t result)
{
    __atomic_store_n(&plugin.mappings.stale, true, __ATOMIC_RELAXED);
    on_resume(id, cpu);
}

static void on_thread_exit(qemu_id id, unsigned cpu)
{
    if (cpu < SHARED_CPU_LIMIT && !plugin.is_system) {
        ring_checkpoint(&plugin.cpus[cpu], plugin.log);
        ring_put(&plugin.cpus[cpu], SHARED_END);
        on_resume(id, cpu);
    }
}

static void on_exit_of_qemu(qemu_id id, void *data)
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

static void on_new_cpu(qemu_id id, unsigned cpu)
{
    pthread_mutex_lock(&plugin.lock);
    if (cpu >= SHARED_CPU_LIMIT)
        plugin.log->untraced_cpus++;
    else if (cpu >= plugin.log->cpu_count)
        __atomic_store_n(&plugin.log->cpu_count, cpu + 1, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&plugin.lock);
    if (cpu && !plugin.has_several_cpus && !plugin.scoreboard) {
        plugin.has_several_cpus = true;
        qemu_plugin_reset(id, on_blocks_discarded);
    }
}

static void register_hooks(qemu_id id)
{
    qemu_plugin_register_vcpu_init_cb(id, on_new_cpu);
    qemu_plugin_register_vcpu_exit_cb(id, on_thread_exit);
    qemu_plugin_register_vcpu_resume_cb(id, on_resume);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, on_system_call_return);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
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
        plugin.log = log_open((int)strtol(arguments[0] + strlen(prefix), NULL, 10));
    struct shared_log *log = plugin.log;
    if (!log) {
        fputs("this plugin serves only `footfall record --qemu`, of its own version\n", stderr);
        return 1;
    }
    log->api_version = (uint32_t)info->version;
    if (info->version > NEWEST_PLUGIN_API) {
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
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    register_hooks(id);
    __atomic_store_n(&log->state, PLUGIN_READY, __ATOMIC_RELEASE);
    return 0;
}
