#include "capture/trace/trace_session.h"

#include "base/clock.h"
#include "binary/symbols/symbols.h"
#include "capture/process/target_memory.h"
#include "recording/tracker/stack_walk.h"
#include <sys/wait.h>

void trace_session_init(struct trace_session *trace, struct session *session)
{
    *trace = (struct trace_session){.session = session, .started = !session->request->start_symbol};
}

struct error *trace_session_begin(struct trace_session *trace, const char *engine,
                                  struct trace_sink_options *options)
{
    struct session *session = trace->session;
    const struct capture_request *request = session->request;
    session->recording->info.engine = recording_intern_string(session->recording, engine);
    recording_add_event(session->recording, "instructions", "instructions", 0, 1);
    TRY(session_begin(session));
    session->capture_flushes = true;
    *options = (struct trace_sink_options){.writer = session->writer,
                                           .counts = request->counts,
                                           .last = request->last,
                                           .trigger = request->trigger,
                                           .region = session->region};
    return NULL;
}

void trace_session_deinit(struct trace_session *trace)
{
    if (trace->walker)
        stack_walker_destroy(trace->walker);
}

static bool find_symbol(struct trace_session *trace, const struct code_region *region,
                        const char *name, u64_vector *addresses)
{
    AUTO(vector_deinit) symbol_vector symbols = {0};
    if (name && region->binary)
        binary_find_functions(region->binary, name, &symbols);
    vector_for_each(symbol, &symbols) {
        uint64_t address = symbol->address + region->bias;
        if (address < region->start || address >= region->end)
            continue;
        vector_push(addresses, address);
        if (symbol->indirect)
            recording_add_note(trace->session->recording,
                               "%s is chosen at load time (an IFUNC), so the symbol is its "
                               "resolver; %s@plt is where calls of it begin",
                               name, name);
    }
    return symbols.count;
}

void trace_session_find_bounds(struct trace_session *trace, const struct code_region *region,
                               u64_vector *starts, u64_vector *stops)
{
    const struct capture_request *request = trace->session->request;
    trace->start_found |= find_symbol(trace, region, request->start_symbol, starts);
    trace->stop_found |= find_symbol(trace, region, request->stop_symbol, stops);
}

void trace_session_find_all_bounds(struct trace_session *trace, struct tracked_process *process,
                                   u64_vector *starts, u64_vector *stops)
{
    const struct recording *recording = trace->session->recording;
    const struct capture_request *request = trace->session->request;
    if (!request->start_symbol && !request->stop_symbol)
        return;
    for (size_t i = 0; i < recording->mappings.count; i++) {
        const struct mapping *mapping = &recording->mappings.items[i];
        struct code_region region;
        if (mapping->process == process->id && !mapping->end_time &&
            tracker_find_code(trace->session->tracker, process, mapping->start, &region))
            trace_session_find_bounds(trace, &region, starts, stops);
    }
}

struct error *trace_session_check_bounds(struct trace_session *trace)
{
    const struct capture_request *request = trace->session->request;
    struct recording *recording = trace->session->recording;
    if (request->start_symbol && !trace->start_found)
        return error_remedy(error_create("nothing was traced: none of the program's code has a "
                                         "function '%s'",
                                         request->start_symbol),
                            "check the spelling; a function that is inlined or stripped has no "
                            "symbol to start at");
    if (!trace->started)
        recording_add_note(recording, "nothing was traced: %s never ran", request->start_symbol);
    else if (request->stop_symbol && !trace->stop_found)
        recording_add_note(recording, "--stop had no effect: there is no function '%s'",
                           request->stop_symbol);
    return NULL;
}

struct trace_place trace_session_place(struct trace_session *trace, struct tracked_process *process,
                                       uint64_t address)
{
    struct code_region region;
    if (!tracker_find_code(trace->session->tracker, process, address, &region))
        return (struct trace_place){.address = address};
    return (struct trace_place){region.module, address - region.bias, region.bias};
}

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct tracked_thread *thread = context;
    return target_memory_read(thread->tid, address, bytes, size) == size;
}

bool trace_session_find_callers(struct trace_session *trace, struct tracked_thread *thread,
                                const struct registers *registers, enum isa isa,
                                caller_vector *callers)
{
    if (!trace->walker)
        trace->walker = stack_walker_create(trace->session->recording, trace->session->tracker);
    struct unwind_input input = {
        .arch = arch_of_isa(isa), .registers = *registers, .read = read_memory, .context = thread};
    enum stack_end end = stack_walker_walk(trace->walker, thread->process, &input, NULL, 0).end;
    const unwind_frame_vector *frames = stack_walker_frames(trace->walker);
    for (size_t i = 1; i < frames->count; i++) {
        const struct unwind_frame *frame = &frames->items[i];
        /* Code that a signal interrupted lies under a trampoline, which no call leads from. */
        if (i + 1 < frames->count && !frame[1].is_return)
            continue;
        vector_push(callers,
                    (struct trace_caller){trace_session_place(trace, thread->process, frame->pc),
                                          !frame->is_return, frame->stack_pointer});
    }
    return !stack_end_is_cut(end);
}

void trace_session_note_exit(struct trace_session *trace, const struct tracked_process *process,
                             int wait_status)
{
    struct recording *recording = trace->session->recording;
    struct process *row = &recording->processes.items[process->id];
    row->flags |= PROCESS_EXITED;
    row->wait_status = (uint32_t)wait_status;
    recording_touch(recording, TABLE_PROCESSES, process->id);
}

/* A general protection fault, which has SI_KERNEL, names no address. */
static bool has_fault_address(const siginfo_t *signal)
{
    return (signal->si_signo == SIGSEGV || signal->si_signo == SIGBUS) && signal->si_code > 0 &&
           signal->si_code != SI_KERNEL;
}

void trace_session_note_crash(struct trace_session *trace, const struct tracked_thread *thread,
                              const siginfo_t *signal, uint64_t pc, int wait_status)
{
    struct session *session = trace->session;
    if (!WIFSIGNALED(wait_status) || WTERMSIG(wait_status) != signal->si_signo)
        return;
    struct crash crash = {.thread = thread->id,
                          .signal = (uint32_t)signal->si_signo,
                          .code = signal->si_code,
                          .time = clock_now()};
    if (has_fault_address(signal)) {
        crash.flags = CRASH_HAS_ADDRESS;
        crash.address = (uintptr_t)signal->si_addr;
    }
    if (session->request->counts) /* there is no path to take the place from */
        crash.stack = recording_intern_stack(
            session->recording, 0,
            tracker_locate(session->tracker, thread->process, pc, LOCATION_EXACT));
    vector_push(&session->recording->crashes, crash);
}

void trace_session_note_cut_call(struct trace_session *trace)
{
    recording_add_to_counter(trace->session->recording, "cut_system_calls", 1);
    recording_add_note(trace->session->recording,
                       "a system call of the program returned early because of tracing; see "
                       "cut_system_calls");
}
