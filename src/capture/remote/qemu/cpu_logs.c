#include "capture/remote/qemu/cpu_logs.h"

#include "base/clock.h"
#include "base/memory.h"

#define NO_ACCESS (SHARED_CUT | SHARED_CUT_NO_ACCESS)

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
    cpu->tracked = tracker_thread(session->tracker, logs->descriptions->images->process->pid,
                                  index + 1, cpu->time);
    tracker_rename(session->tracker, cpu->tracked, name);
    if (capture_wants_thread(session->request, name))
        cpu->thread = flow_open_thread(logs->descriptions->flow, cpu->tracked->id, cpu->time);
}

static void close_thread(struct cpu_log *cpu, uint32_t completed)
{
    if (cpu->thread)
        flow_close_thread(TAKE(cpu->thread), completed);
    cpu->tracked = NULL;
}

/* The instructions of the last block that began. */
static uint32_t begun_by(const struct cpu_log *cpu, uint32_t cut)
{
    return cpu->last.size - MIN(cpu->last.size, (uint16_t)cut);
}

/* Takes blocks up to the next word that tells something else, and gives how many words. */
static size_t take_blocks(struct cpu_logs *logs, struct cpu_log *cpu, const uint32_t *words,
                          size_t count)
{
    const uint32_t *blocks = logs->descriptions->blocks.items;
    size_t known = logs->descriptions->blocks.count;
    uint32_t *queue = cpu->thread ? flow_room(cpu->thread, count) : NULL;
    const struct block_shape *shapes = logs->descriptions->shapes.items, *last = &cpu->last;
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
        if (LIKELY(queue && blocks[word]))
            queue[kept++] = blocks[word];
    }
    cpu->last = *last;
    if (queue)
        flow_commit(cpu->thread, kept);
    return taken;
}

static struct error *take_event(struct cpu_log *cpu, uint32_t word)
{
    uint32_t value = word & SHARED_VALUE;
    switch (word & ~SHARED_VALUE) {
    case SHARED_CUT: /* the last that began did not complete, unless it was done again unseen */
        if (cpu->thread && begun_by(cpu, value))
            flow_cut(cpu->thread, begun_by(cpu, value) - !(value & SHARED_CUT_REDONE));
        return NULL;
    case SHARED_TIME:
        cpu->time += value * NS_PER_US;
        if (cpu->thread)
            flow_set_time(cpu->thread, cpu->time);
        return NULL;
    case SHARED_END:
        close_thread(cpu, WALKER_WHOLE_PIECE);
        return NULL;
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
    if (!cpu->tracked && ring->words[offset] < SHARED_CUT)
        open_thread(logs, cpu);
    size_t taken = take_blocks(logs, cpu, ring->words + offset, count);
    if (cpu->thread)
        flow_advance(cpu->thread);
    if (taken < count)
        TRY(take_event(cpu, __atomic_load_n(&ring->words[offset + taken++], __ATOMIC_RELAXED)));
    cpu->tail += taken;
    __atomic_store_n(&ring->tail, cpu->tail, __ATOMIC_RELEASE);
    return NULL;
}

static struct cpu_log *earliest_unread(struct cpu_logs *logs)
{
    struct cpu_log *earliest = NULL;
    vector_for_each(cpu, &logs->cpus)
        if (cpu->tail != cpu->head && (!earliest || cpu->time < earliest->time))
            earliest = cpu;
    return earliest;
}

struct error *cpu_logs_read(struct cpu_logs *logs, uint64_t *words)
{
    const struct emulator *emulator = logs->descriptions->emulator;
    uint32_t count = __atomic_load_n(&emulator->log->cpu_count, __ATOMIC_ACQUIRE);
    while (logs->cpus.count < MIN(count, SHARED_CPU_LIMIT))
        vector_push(&logs->cpus, (struct cpu_log){.time = emulator->start_time});
    *words = 0;
    vector_for_each(cpu, &logs->cpus) {
        cpu->head = __atomic_load_n(&ring_of(logs, cpu)->head, __ATOMIC_ACQUIRE);
        if (cpu->head - cpu->tail > SHARED_RING_WORDS)
            return damaged_log();
        *words += cpu->head - cpu->tail;
    }
    /* Only now, so that every block up to those heads has been described. */
    TRY(descriptions_read(logs->descriptions));
    for (struct cpu_log *cpu; (cpu = earliest_unread(logs));)
        TRY(take_stretch(logs, cpu));
    return NULL;
}

void cpu_logs_close(struct cpu_logs *logs, bool crashed)
{
    vector_for_each(cpu, &logs->cpus) {
        uint32_t begun = begun_by(cpu, shared_cut_value(ring_of(logs, cpu)->progress));
        close_thread(cpu, cpu->last.size ? begun - (crashed && begun) : WALKER_WHOLE_PIECE);
    }
}
