#include "capture/wall/blocked.h"

#include "base/memory.h"
#include "capture/process/refusal.h"
#include "capture/process/target_memory.h"
#include "capture/wall/cause.h"
#include "capture/wall/lock.h"
#include "capture/wall/stops.h"
#include "capture/wall/system_call.h"
#include <errno.h>
#include <string.h>

enum {
    FIRST_COPY_SIZE = 4 << 10,
    LARGEST_COPY_SIZE = 256 << 10, /* the rest of a deeper stack is read as the walk gets there */
    WINDOW_SIZE = 16 << 10,
    RED_ZONE = 128,
};

struct blocked_reader {
    uint8_t copy[RED_ZONE + LARGEST_COPY_SIZE];
    uint8_t window[WINDOW_SIZE];
    char kernel_stack[8192];
    bool kernel_stacks_refused;
    struct descriptor_namer descriptors;
};

/* One look at one thread. */
struct look {
    struct blocked_reader *reader;
    struct watched_thread *thread;
    struct kernel_entry entry;
    struct unwind_input input;
    uint64_t window_address;
    size_t window_size;
    bool read_late; /* some of the stack was read during the walk, and not with the copy */
};

struct blocked_reader *blocked_reader_create(void)
{
    return MEMORY_NEW(struct blocked_reader);
}

void blocked_reader_destroy(struct blocked_reader *reader)
{
    if (reader)
        descriptor_namer_deinit(&reader->descriptors);
    free(reader);
}

static bool read_beyond_copy(void *context, uint64_t address, void *bytes, size_t size)
{
    struct look *look = context;
    struct watched_thread *thread = look->thread;
    uint64_t offset = address - look->window_address;
    if (offset >= look->window_size || size > look->window_size - offset) {
        look->window_address = address;
        look->window_size =
            target_memory_read(thread->tid, address, look->reader->window, WINDOW_SIZE);
        offset = 0;
    }
    if (size > look->window_size - offset)
        return false;
    memcpy(bytes, look->reader->window + offset, size);
    look->read_late = true;
    uint64_t depth = address - look->entry.sp;
    if (depth < LARGEST_COPY_SIZE - FIRST_COPY_SIZE)
        thread->copy_size = MAX(thread->copy_size, depth + FIRST_COPY_SIZE / 4);
    return true;
}

static void copy_stack(struct look *look, const struct arch *arch)
{
    struct watched_thread *thread = look->thread;
    struct unwind_input *input = &look->input;
    uint64_t sp = look->entry.sp;
    *input = (struct unwind_input){
        .arch = arch,
        .registers = {.pc = look->entry.pc, .known = UINT64_C(1) << arch->stack_pointer},
        .pc_is_return = look->entry.number >= 0,
        .stack = look->reader->copy,
        .stack_address = sp - RED_ZONE,
        .read = read_beyond_copy,
        .context = look,
    };
    input->registers.values[arch->stack_pointer] = sp;
    thread->copy_size = MAX(thread->copy_size, FIRST_COPY_SIZE);
    input->stack_size = target_memory_read(thread->tid, input->stack_address, look->reader->copy,
                                           RED_ZONE + thread->copy_size);
}

static bool has_stood_still(struct watched_thread *thread)
{
    struct schedstat counters;
    return thread_files_schedstat(&thread->files, &counters) &&
           schedstat_equal(&counters, &thread->standing.counters);
}

static bool read_kernel_stack(struct blocked_reader *reader, struct watched_thread *thread)
{
    if (reader->kernel_stacks_refused)
        return false;
    if (thread_files_text(&thread->files, FILE_KERNEL_STACK, reader->kernel_stack,
                          sizeof(reader->kernel_stack)))
        return has_stood_still(thread);
    reader->kernel_stacks_refused = errno == EACCES || access("/proc/self/stack", F_OK);
    return false;
}

static module_id kernel_module(const struct recording *recording)
{
    vector_for_each(module, &recording->modules)
        if (module->kind == MODULE_KERNEL)
            return (module_id)(module - recording->modules.items);
    return 0;
}

/* The kernel gives lines such as "[<0>] do_sys_poll+0x3a1/0x560", innermost first. */
static stack_id add_kernel_frames(struct recording *recording, stack_id stack, char *text)
{
    module_id kernel = kernel_module(recording);
    for (char *line; kernel && (line = strrchr(text, '<')); *line = '\0') {
        char *name = line + strcspn(line, " ");
        name += *name == ' ';
        name[strcspn(name, "+\n")] = '\0';
        if (*name)
            stack = recording_intern_stack(recording, stack,
                                           recording_intern_named(recording, kernel, name, 0));
    }
    return stack;
}

/* With `stack`, that very one; else any that the thread has had at this place. */
static struct known_wait *find_known(const struct look *look, const struct walked_stack *stack)
{
    struct watched_thread *thread = look->thread;
    for (size_t i = 0; i < MIN(thread->known_wait_count, COUNT_OF(thread->known_waits)); i++) {
        struct known_wait *known = &thread->known_waits[i];
        if (known->sp == look->entry.sp && known->pc == look->entry.pc &&
            (!stack || stack->stack == known->stack.stack))
            return known;
    }
    return NULL;
}

/* A thread that ran during the copy may have torn it. The stack counts as seen only if it is one
 * that the thread has had here before. */
static void judge_stack(struct look *look, struct walked_stack walked, bool stood_still,
                        struct sample *sighting)
{
    struct watched_thread *thread = look->thread;
    const struct known_wait *known = find_known(look, &walked);
    if (stood_still && !known) {
        size_t slot = thread->known_wait_count++ % COUNT_OF(thread->known_waits);
        thread->known_waits[slot] = (struct known_wait){look->entry.sp, look->entry.pc, walked};
    } else if (!known) {
        known = find_known(look, NULL);
        walked = known ? known->stack : (struct walked_stack){0, STACK_NOT_OBSERVED};
        sighting->flags |= known ? SAMPLE_ESTIMATED : 0;
    }
    sighting->stack = walked.stack;
    sighting->end = walked.end;
}

/* After a stop by a debugger or job control, a timed wait goes on as restart_syscall. */
static const char *name_call(const struct look *look)
{
    enum isa isa = look->input.arch->isa;
    const char *name = system_call_name(isa, look->entry.number);
    if (!name || strcmp(name, "restart_syscall") != 0)
        return name;
    const char *original =
        system_call_name(isa, system_call_before(look->thread->tid, isa, &look->input.registers));
    return original ? original : name;
}

static void explain(struct watch *watch, struct look *look, char state)
{
    struct watched_thread *thread = look->thread;
    const char *call = name_call(look);
    struct wait_site site = {
        .watch = watch,
        .thread = thread,
        .descriptors = &look->reader->descriptors,
        .state = state,
        .call = call,
        .entry = &look->entry,
        .stack_size = look->input.stack_size,
        .frames = stack_walker_frames(watch->walker),
    };
    thread->standing.sighting.system_call = recording_intern_string(watch->recording, call);
    cause_find(&site);
    if (watch->stopper && call)
        stops_saw_call(thread, call, &look->entry);
}

static bool is_futex_wait(const struct look *look)
{
    const char *call = system_call_name(look->input.arch->isa, look->entry.number);
    return call && !strcmp(call, "futex");
}

static void remember_futex_wait(const struct look *look, struct known_wait *known)
{
    known->futex = is_futex_wait(look) ? look->entry.arguments[0] : 0;
    known->futex_sighting = look->thread->standing.sighting;
    known->owner_address = look->thread->standing.owner_address;
}

static bool recall_futex_wait(struct watch *watch, const struct look *look,
                              const struct known_wait *known)
{
    struct standing_wait *standing = &look->thread->standing;
    if (!known->futex || known->futex != look->entry.arguments[0] || !is_futex_wait(look))
        return false;
    standing->sighting = known->futex_sighting;
    standing->owner_address = known->owner_address;
    if (standing->owner_address)
        lock_update_holder(watch, look->thread);
    return true;
}

/* False if the thread ran meanwhile. */
static bool walk_stack(struct watch *watch, struct look *look, struct tracked_process *process,
                       struct walked_stack *walked)
{
    copy_stack(look, arch_of_isa(process->isa) ?: arch_of_host());
    bool stood_still = has_stood_still(look->thread);
    *walked = watch_walk(watch, process, &look->input);
    return stood_still && (!look->read_late || has_stood_still(look->thread));
}

/* A look is mostly spoilt by footfall losing its CPU, so the wait that the thread is in by now is
 * just that of a later round. If there is one, the look starts afresh with it. */
static bool has_blocked_again(struct look *look)
{
    struct look next = {.reader = look->reader, .thread = look->thread};
    struct schedstat counters;
    if (!thread_files_schedstat(&look->thread->files, &counters) ||
        !thread_files_kernel_entry(&look->thread->files, &next.entry) || !next.entry.pc)
        return false;
    look->thread->standing.counters = counters;
    *look = next;
    return true;
}

static bool note_failure(struct watch *watch, struct watched_thread *thread, int number)
{
    if (number == EAGAIN || number == ESRCH || number == ENOENT)
        return false;
    struct error *refusal = refusal_explain(thread->tid, number);
    watch_note_refusal(watch, refusal);
    error_destroy(refusal);
    return true;
}

bool blocked_sight(struct watch *watch, struct watched_thread *thread, char state)
{
    struct look look = {.reader = watch->blocked, .thread = thread};
    struct sample *sighting = &thread->standing.sighting;
    struct tracked_thread *tracked = watch_tracked(watch, thread);
    thread->standing = (struct standing_wait){
        .sighting = {.state = STATE_BLOCKED, .end = STACK_NOT_OBSERVED},
        .counters = thread->sheet.last,
    };
    if (!thread_files_kernel_entry(&thread->files, &look.entry))
        return note_failure(watch, thread, errno);
    if (!tracked || !look.entry.pc) /* a worker of io_uring, or a thread on its way out */
        return true;

    struct walked_stack walked;
    bool stood_still = walk_stack(watch, &look, tracked->process, &walked);
    if (!stood_still && !find_known(&look, &walked) && has_blocked_again(&look))
        stood_still = walk_stack(watch, &look, tracked->process, &walked);
    judge_stack(&look, walked, stood_still, sighting);
    struct known_wait *known = state == 'S' ? find_known(&look, &walked) : NULL;
    if (!known || !recall_futex_wait(watch, &look, known)) {
        bool has_kernel_stack = stood_still && read_kernel_stack(look.reader, thread);
        if (has_kernel_stack)
            sighting->stack =
                add_kernel_frames(watch->recording, sighting->stack, look.reader->kernel_stack);
        explain(watch, &look, state);
        if (known && (has_kernel_stack || look.reader->kernel_stacks_refused))
            remember_futex_wait(&look, known);
    }
    if (stood_still)
        sighting->raw = watch_keep_raw(watch, &look.input);
    return true;
}
