#include "capture/wall/off_cpu_stack.h"

#include "capture/process/refusal.h"
#include "capture/process/target_memory.h"
#include "capture/wall/cause.h"
#include <string.h>

enum {
    WINDOW_SIZE = 16 << 10,
    COPY_MARGIN = 512,
    MOST_KNOWN_STACKS = 1 << 18,
};

/* The part of a stack that is deeper than the copy, which is read as the walk gets there. */
struct rest_of_stack {
    struct wall_thread *thread;
    uint64_t stack_pointer;
    bool was_read;
    uint64_t address;
    size_t size;
    uint8_t *window;
};

static bool read_rest(void *context, uint64_t address, void *bytes, size_t size)
{
    struct rest_of_stack *rest = context;
    uint64_t offset = address - rest->address;
    if (offset >= rest->size || size > rest->size - offset) {
        rest->address = address;
        rest->size = target_memory_read(rest->thread->tid, address, rest->window, WINDOW_SIZE);
        offset = 0;
    }
    if (size > rest->size - offset)
        return false;
    memcpy(bytes, rest->window + offset, size);
    rest->was_read = true;
    struct wall_process *process = rest->thread->process;
    uint64_t depth = address - rest->stack_pointer;
    if (depth < BPF_STACK_PAGES * BPF_PAGE)
        process->copy_size = MAX(process->copy_size, (uint32_t)depth + COPY_MARGIN);
    return true;
}

static bool has_stood_still(struct wall_thread *thread, const struct look *look)
{
    struct schedstat counters;
    return thread_files_schedstat(&thread->files, &counters) &&
           counters.arrivals == look->counters.arrivals;
}

/* A thread that ran during the copy may have torn it. Then the frames count only if the thread is
 * known to have had just these before. */
static bool can_be_believed(struct wall *wall, const struct wall_thread *thread, bool stood_still)
{
    uint64_t hash = thread->tid;
    vector_for_each(frame, stack_walker_frames(wall->walker))
        hash = hash_pair(hash ^ frame->stack_pointer, frame->pc);
    if (wall->known_stacks.count > MOST_KNOWN_STACKS)
        map_clear(&wall->known_stacks);
    return stood_still ? map_at(&wall->known_stacks, hash) : map_find(&wall->known_stacks, hash);
}

/* For root without BPF. The kernel gives lines such as "[<0>] do_sys_poll+0x3a1/0x560", innermost
 * first. */
static void add_kernel_frames(struct wall *wall, struct wall_thread *thread,
                              const struct look *look, struct sample *sample)
{
    char text[8192];
    struct code_region kernel;
    if (!wall->reads_kernel_stacks ||
        !thread_files_text(&thread->files, FILE_KERNEL_STACK, text, sizeof(text)) ||
        !has_stood_still(thread, look) ||
        !tracker_find_code(wall->tracker, tracker_find_process(wall->tracker, look->pid),
                           UINT64_C(1) << 63, &kernel))
        return;
    for (char *line; (line = strrchr(text, '<')); *line = '\0') {
        char *name = line + strcspn(line, " ");
        name += *name == ' ';
        name[strcspn(name, "+\n")] = '\0';
        if (!*name)
            continue;
        location_id location = recording_intern_named(wall->recording, kernel.module, name, 0);
        sample->stack = recording_intern_stack(wall->recording, sample->stack, location);
        if (sample->native_stack)
            sample->native_stack =
                recording_intern_stack(wall->recording, sample->native_stack, location);
    }
}

static bool find_registers(struct wall *wall, const struct look *look,
                           const struct bpf_snapshot *snapshot, struct unwind_input *input,
                           struct kernel_entry *entry)
{
    if (!look->is_from_proc)
        return (input->arch = bpf_snapshot_registers(snapshot, &input->registers, entry));
    const struct tracked_process *process = tracker_find_process(wall->tracker, look->pid);
    *entry = look->entry;
    if (!process || !entry->pc)
        return false;
    input->arch = arch_of_isa(process->isa) ?: arch_of_host();
    input->registers.pc = entry->pc;
    input->registers.values[input->arch->stack_pointer] = entry->sp;
    input->registers.known = UINT64_C(1) << input->arch->stack_pointer;
    return true;
}

/* After a stop by a debugger or job control, a timed wait goes on as restart_syscall. */
static const char *name_call(uint32_t tid, const struct unwind_input *input, int64_t number)
{
    enum isa isa = input->arch->isa;
    const char *name = system_call_name(isa, number);
    if (!name || strcmp(name, "restart_syscall") != 0)
        return name;
    return system_call_name(isa, system_call_before(tid, isa, &input->registers)) ?: name;
}

static void walk_snapshot(struct wall *wall, struct wall_thread *thread, const struct look *look,
                          const struct bpf_snapshot *snapshot)
{
    struct kernel_entry entry;
    struct rest_of_stack rest = {thread, snapshot->stack_address, .window = wall->record_room};
    struct unwind_input input = {.stack = snapshot->stack,
                                 .stack_address = snapshot->stack_address,
                                 .stack_size = snapshot->stack_size,
                                 .read = read_rest,
                                 .context = &rest};
    if (!find_registers(wall, look, snapshot, &input, &entry)) /* as for a worker of io_uring */
        return;
    const char *call = name_call(thread->tid, &input, entry.number);
    input.pc_is_return = system_call_precedes_pc(call, entry.number, look->letter != 'R');
    /* The kernel frames of a thread that was preempted in its own code are the interrupt's. */
    size_t kernel_count = entry.number >= 0 || look->letter != 'R' ? snapshot->kernel_count : 0;
    AUTO(runtime_snapshot_deinit) struct runtime_snapshot interpreted;
    threads_read_interpreter(wall, thread, &input, &interpreted);
    interpreted.is_exact = interpreted.is_exact && has_stood_still(thread, look);
    struct sample walked = threads_walk(wall, thread, &input, (const uint64_t *)snapshot->kernel,
                                        kernel_count, &interpreted);
    bool stood_still = !look->is_torn && (!rest.was_read || has_stood_still(thread, look));
    struct sample *sample = &thread->off_cpu;
    if (walked.stack && can_be_believed(wall, thread, stood_still)) {
        *sample = walked;
        if (look->is_from_proc)
            add_kernel_frames(wall, thread, look, sample);
        sample->raw = stood_still ? threads_keep_raw(wall, &input) : 0;
    }
    sample->system_call = recording_intern_string(wall->recording, call);
    /* One that was running at the instant may have gone to sleep since, and stay there. */
    if (look->state == STATE_BLOCKED || look->letter != 'R')
        cause_find(&(struct wait_site){wall, thread, look->letter, call, &entry,
                                       MAX(input.stack_size, thread->process->copy_size),
                                       stack_walker_frames(wall->walker)});
    if (look->is_from_proc && stood_still && sample->end == STACK_COMPLETE && entry.number >= 0 &&
        !sample->native_stack)
        known_waits_add(&thread->known_waits, sample, &input, stack_walker_frames(wall->walker));
}

void off_cpu_stack_find(struct wall *wall, struct wall_thread *thread, const struct looks *looks,
                        const struct look *look)
{
    const struct bpf_snapshot *snapshot = look_snapshot(looks, look);
    thread->off_cpu = (struct sample){.end = STACK_NOT_OBSERVED};
    thread->holder_address = 0;
    thread->has_off_cpu = snapshot || (look->letter != 'R' && look->state != STATE_RUNNING);
    thread->generation = thread->process->generation;
    if (snapshot && thread->id && thread->wanted)
        walk_snapshot(wall, thread, look, snapshot);
    const struct sample *match = look->was_woken && thread->known_waits.count
                                     ? known_waits_match(&thread->known_waits, thread->tid,
                                                         wall->record_room, PERF_LARGEST_RECORD)
                                     : NULL;
    if (match && has_stood_still(thread, look)) {
        thread->off_cpu = *match;
        thread->off_cpu.flags |= SAMPLE_ESTIMATED;
        thread->off_cpu.raw = 0;
        thread->has_off_cpu = true;
    }
    if (look->refusal) {
        struct error *refusal = refusal_explain(thread->tid, look->refusal);
        threads_note_refusal(wall, refusal);
        error_destroy(refusal);
    }
}
