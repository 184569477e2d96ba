#include "capture/remote/qemu/cpu_logs.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/remote/cortex_m.h"
#include "capture/remote/qemu/branch_target.h"
#include "recording/remote/overlays.h"
#include <string.h>

#define NO_ACCESS (SHARED_CUT | SHARED_CUT_NO_ACCESS)

enum {
    LONGEST_SWITCH = 1 << 10 /* blocks, from restoring a task's registers to resuming it */
};

void cpu_logs_deinit(struct cpu_logs *logs)
{
    vector_deinit(&logs->cpus);
}

static struct shared_ring *ring_of(const struct cpu_logs *logs, const struct cpu_log *cpu)
{
    return &logs->descriptions->emulator->log->cpus[cpu - logs->cpus.items];
}

static void open_thread(struct cpu_logs *logs, struct cpu_log *cpu)
{
    struct session *session = logs->session;
    bool is_system = logs->descriptions->emulator->is_system;
    uint32_t index = is_system ? (uint32_t)(cpu - logs->cpus.items) : logs->thread_count++;
    AUTO_FREE char *name = string_format("%s %u", is_system ? "CPU" : "thread", index);
    struct tracked_thread *tracked = tracker_thread(
        session->tracker, logs->descriptions->images->process->pid, index + 1, cpu->time);
    tracker_rename(session->tracker, tracked, name);
    cpu->task =
        tasks_add_cpu(logs->tasks, flow_open_thread(logs->descriptions->flow, tracked, cpu->time));
}

static void close_thread(struct cpu_logs *logs, struct cpu_log *cpu, uint32_t completed)
{
    if (cpu->task)
        tasks_end(logs->tasks, TAKE(cpu->task), completed);
}

/* The instructions of the last block that began. */
static uint32_t begun_by(const struct cpu_log *cpu, uint32_t cut)
{
    return cpu->last.size - MIN(cpu->last.size, (uint16_t)cut);
}

static void pass_unfetched_target(struct cpu_logs *logs, struct cpu_log *cpu, uint32_t next)
{
    const struct descriptions *descriptions = logs->descriptions;
    struct piece_code code = {.isa = descriptions->images->arch->isa};
    if (!branch_target_find(descriptions->emulator, descriptions->images, descriptions->flow,
                            cpu->branching, next, &cpu->registers, &code.place.address) ||
        images_at(descriptions->images, code.place.address) ||
        overlays_cover(descriptions->images, code.place.address))
        return;
    flow_begin(cpu->task->thread, flow_block(descriptions->flow, &code));
    flow_cut(cpu->task->thread, 0);
}

/* Sees to what may lie between the last block and the next: a fault, or a switch of tasks. */
static void look_between(struct cpu_logs *logs, struct cpu_log *cpu, uint32_t next)
{
    struct tasks *tasks = logs->tasks;
    if (cpu->has_registers && cpu->branching)
        pass_unfetched_target(logs, cpu, next);
    if (cpu->has_registers &&
        images_handle_faults(tasks->images, flow_block_start(tasks->flow, next)))
        flow_note_exception(cpu->task->thread, cortex_m_exception_number(cpu->registers.status));
    cpu->has_registers = false;
    if (cpu->task->unnamed_for && cpu->branching)
        tasks_seek_entry(tasks, cpu->task, cpu->branching, next);
    if (!cpu->restored_for)
        return;
    cpu->restored_for--;
    uint64_t from = flow_last_instruction(tasks->flow, cpu->branching, NULL, NULL);
    if (!cpu->branching || !(switch_site_at(tasks->sites, from).flags & (SITE_RESUME | SITE_START)))
        return;
    struct task *before = cpu->task;
    cpu->restored_for = 0;
    cpu->task = tasks_switch(tasks, before, cpu->restore.address, cpu->branching, next, cpu->time);
    if (cpu->task != before)
        task_set_name(cpu->task, cpu->restore.task_name);
}

/* Takes blocks up to the next word that tells something else, and gives how many words. */
static size_t take_blocks(struct cpu_logs *logs, struct cpu_log *cpu, const uint32_t *words,
                          size_t count)
{
    size_t known = logs->descriptions->shapes.count;
    const struct described_shape *shapes = logs->descriptions->shapes.items, *last = &cpu->last;
    uint32_t *queue = flow_room(cpu->task->thread, count);
    size_t taken = 0;
    size_t kept = 0;
    for (; taken < count; taken++) {
        uint32_t word = __atomic_load_n(&words[taken], __ATOMIC_RELAXED);
        if (UNLIKELY(word >= known)) {
            if (word == NO_ACCESS && !last->ends_in_access)
                continue;
            break;
        }
        last = &shapes[word];
        if (LIKELY(last->block))
            queue[kept++] = last->block;
    }
    cpu->last = *last;
    cpu->branching = kept ? queue[kept - 1] : cpu->branching;
    flow_commit(cpu->task->thread, kept);
    return taken;
}

/* Copies the struct that follows the word at the tail, and steps over it. */
static struct error *take_payload(const struct cpu_logs *logs, struct cpu_log *cpu, void *payload,
                                  size_t size)
{
    if (cpu->head - cpu->tail <= size / sizeof(uint32_t))
        return damaged_log();
    for (size_t done = 0; done < size; done += sizeof(uint32_t))
        memcpy((char *)payload + done, &ring_of(logs, cpu)->words[++cpu->tail % SHARED_RING_WORDS],
               sizeof(uint32_t));
    return NULL;
}

/* A task may continue on another CPU, so these events are taken in order of time. */
static struct error *take_restore(struct cpu_logs *logs, struct cpu_log *cpu)
{
    uint64_t tail = cpu->tail;
    struct shared_restore restore;
    TRY(take_payload(logs, cpu, &restore, sizeof(restore)));
    if (restore.sequence < logs->next_restore)
        return damaged_log();
    cpu->is_waiting =
        restore.sequence != logs->next_restore || restore.sequence >= logs->restore_limit;
    if (cpu->is_waiting) {
        cpu->tail = tail - 1;
        return NULL;
    }
    logs->next_restore++;
    logs->switching = cpu;
    vector_for_each(other, &logs->cpus)
        other->is_waiting = false;
    cpu->restore = restore;
    cpu->restore.task_name[TASK_NAME_SIZE - 1] = '\0';
    cpu->restored_for =
        restore.address && task_restore(cpu->task, restore.address) ? 0 : LONGEST_SWITCH;
    return NULL;
}

/* Takes the word at the tail, but does not step over it. */
static struct error *take_event(struct cpu_logs *logs, struct cpu_log *cpu, uint32_t word)
{
    uint32_t value = word & SHARED_VALUE;
    uint64_t address = 0;
    if ((word & ~SHARED_VALUE) == SHARED_TIME) {
        cpu->time += value * NS_PER_US;
        if (cpu->task && !cpu->restored_for)
            flow_set_time(cpu->task->thread, cpu->time);
        return NULL;
    }
    if (word == (SHARED_EVENT | EVENT_REGISTERS)) {
        cpu->has_registers = true;
        return take_payload(logs, cpu, &cpu->registers, sizeof(cpu->registers));
    }
    if (!cpu->task)
        return word < SHARED_CUT || word >= SHARED_EVENT ? damaged_log() : NULL;
    switch (word) {
    case SHARED_CUT ... SHARED_CUT | SHARED_VALUE:
        /* The last that began did not complete, unless it was done again unseen. */
        if (begun_by(cpu, value))
            flow_cut(cpu->task->thread, begun_by(cpu, value) - !(value & SHARED_CUT_REDONE));
        cpu->branching = 0;
        return NULL;
    case SHARED_END:
        close_thread(logs, cpu, WALKER_WHOLE_PIECE);
        return NULL;
    case SHARED_EVENT | EVENT_SAVE:
        TRY(take_payload(logs, cpu, &address, sizeof(address)));
        task_save(cpu->task, address);
        cpu->restored_for = 0;
        return NULL;
    case SHARED_EVENT | EVENT_RESTORE:
        return take_restore(logs, cpu);
    default:
        return damaged_log();
    }
}

/* Takes some blocks, and the word after them. */
static struct error *take_stretch(struct cpu_logs *logs, struct cpu_log *cpu)
{
    struct shared_ring *ring = ring_of(logs, cpu);
    size_t offset = cpu->tail % SHARED_RING_WORDS;
    size_t count = MIN(MIN(cpu->head - cpu->tail, SHARED_RING_WORDS - offset),
                       (size_t)2 * SHARED_TIME_INTERVAL);
    uint32_t first = __atomic_load_n(&ring->words[offset], __ATOMIC_RELAXED);
    if (!cpu->task && first < SHARED_CUT)
        open_thread(logs, cpu);
    size_t taken = 0;
    if (cpu->task) {
        uint32_t block = first < logs->descriptions->shapes.count
                             ? logs->descriptions->shapes.items[first].block
                             : 0;
        if (block)
            look_between(logs, cpu, block);
        if (cpu->has_registers || cpu->restored_for || cpu->task->unnamed_for)
            count = 1;
        taken = take_blocks(logs, cpu, ring->words + offset, count);
        flow_advance(cpu->task->thread);
    }
    cpu->tail += taken;
    if (taken < count) {
        TRY(take_event(logs, cpu, __atomic_load_n(&ring->words[offset + taken], __ATOMIC_RELAXED)));
        cpu->tail++;
    }
    __atomic_store_n(&ring->tail, cpu->tail, __ATOMIC_RELEASE);
    return NULL;
}

static bool can_go_on(const struct cpu_log *cpu)
{
    return cpu->tail != cpu->head && !cpu->is_waiting;
}

/* A CPU first ends the switch that it has begun, since another may resume its old task. */
static struct cpu_log *next_to_read(struct cpu_logs *logs)
{
    if (logs->switching && logs->switching->restored_for && can_go_on(logs->switching))
        return logs->switching;
    struct cpu_log *earliest = NULL;
    vector_for_each(cpu, &logs->cpus)
        if (can_go_on(cpu) && (!earliest || cpu->time < earliest->time))
            earliest = cpu;
    return earliest;
}

struct error *cpu_logs_read(struct cpu_logs *logs, uint64_t *words)
{
    const struct emulator *emulator = logs->descriptions->emulator;
    /* Before the heads, which then hold all that led up to these events. */
    logs->restore_limit = __atomic_load_n(&emulator->log->restores, __ATOMIC_ACQUIRE);
    vector_reserve(&logs->cpus, SHARED_CPU_LIMIT); /* so that they never move */
    uint32_t count = __atomic_load_n(&emulator->log->cpu_count, __ATOMIC_ACQUIRE);
    while (logs->cpus.count < MIN(count, SHARED_CPU_LIMIT))
        vector_push(&logs->cpus, (struct cpu_log){.time = emulator->start_time});
    *words = 0;
    vector_for_each(cpu, &logs->cpus) {
        cpu->head = __atomic_load_n(&ring_of(logs, cpu)->head, __ATOMIC_ACQUIRE);
        if (cpu->head - cpu->tail > SHARED_RING_WORDS)
            return damaged_log();
        *words += cpu->head - cpu->tail;
        cpu->is_waiting = false;
    }
    /* Only now, so that every block up to those heads has been described. */
    TRY(descriptions_read(logs->descriptions));
    for (struct cpu_log *cpu; (cpu = next_to_read(logs));)
        TRY(take_stretch(logs, cpu));
    return NULL;
}

void cpu_logs_close(struct cpu_logs *logs, bool crashed)
{
    vector_for_each(cpu, &logs->cpus) {
        uint32_t begun = begun_by(cpu, shared_cut_value(ring_of(logs, cpu)->progress));
        close_thread(logs, cpu, cpu->last.size ? begun - (crashed && begun) : WALKER_WHOLE_PIECE);
    }
}
