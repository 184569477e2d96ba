/* The flow's threads: CPUs, an RTOS's tasks, and a kernel's processes. */
#include "recording/remote/flow_private.h"

#include "base/file.h"
#include "base/memory.h"
#include "recording/remote/overlays.h"

struct flow_thread *flow_open_thread(struct flow *flow, struct tracked_thread *tracked,
                                     uint64_t time)
{
    struct flow_thread *opened = MEMORY_NEW(struct flow_thread);
    *opened = (struct flow_thread){
        .flow = flow,
        .tracked = tracked,
        .queued_time = time,
        .time = time,
        .completed = WALKER_WHOLE_PIECE,
        .ended = time > flow->stop_time,
        .callers_are_complete = true,
    };
    return *vector_push(&flow->threads, opened);
}

static struct tracked_thread *track_new_task(struct flow *flow, uint64_t time)
{
    const struct images *images = flow->options.images;
    AUTO_FREE char *name = string_format("task %u", flow->task_count + 1);
    struct tracked_thread *tracked = tracker_thread(images->tracker, images->process->pid,
                                                    FIRST_TASK_ID + flow->task_count++, time);
    tracker_rename(images->tracker, tracked, name);
    return tracked;
}

struct flow_thread *flow_open_task(struct flow *flow, uint64_t time)
{
    return flow_open_thread(flow, track_new_task(flow, time), time);
}

void flow_name_thread(struct flow_thread *thread, const char *name)
{
    tracker_rename(thread->flow->options.images->tracker, thread->tracked, name);
    thread->is_hidden = false;
}

void flow_suspend(struct flow_thread *thread)
{
    flow_advance_past_marks(thread);
    thread->is_suspended = true;
    if (thread->reached_stop) /* the task that has the CPU from now on is past it */
        thread->flow->stop_time = MIN(thread->flow->stop_time, thread->time - 1);
}

void flow_resume(struct flow_thread *thread, uint64_t time)
{
    flow_set_time(thread, time);
    flow_advance(thread);
    thread->is_suspended = false;
}

void flow_close_walker(struct flow_thread *thread)
{
    if (thread->walker)
        trace_walker_close(TAKE(thread->walker));
}

struct trace_place flow_locate(const struct flow_thread *thread, uint64_t address)
{
    const struct images *images = thread->flow->options.images;
    const struct flow_block *held = block_of(thread, thread->held);
    if (!overlays_cover(images, address))
        return images_locate(images, address);
    const struct target_image *image = overlays_cover(images, held->start)
                                           ? images_of_module(images, held->code.place.module)
                                           : thread->program;
    if (!image || !image_holds(image, address)) {
        image = images_at(images, address);
        image = image && !image->overlaps && held->code.place.module ? image : NULL;
    }
    return image ? (struct trace_place){image->module, address - image->bias, image->bias}
                 : (struct trace_place){.address = address};
}

void flow_enter_program(struct flow_thread *thread, const struct flow_block *block)
{
    struct target_image *image =
        images_of_module(thread->flow->options.images, block->code.place.module);
    if (!image || !image->is_overlay)
        return;
    bool is_exec = block->start == images_entry(image);
    if (is_exec) { /* as under Linux, that begins a new thread */
        flow_close_walker(thread);
        thread->tracked = track_new_task(thread->flow, thread->time);
        thread->callers.count = thread->open_handlers = 0;
        thread->callers_are_complete = image->is_program = true;
    }
    if (is_exec || (!thread->program && (image->is_program || image->overlaps))) {
        thread->program = image;
        flow_name_thread(thread, file_base_name(binary_info(image->binary)->path));
    }
}

uint64_t flow_block_start(const struct flow *flow, uint32_t block)
{
    return flow->blocks.rows.items[block].start;
}

uint64_t flow_last_instruction(const struct flow *flow, uint32_t block,
                               struct instruction *instruction, const uint8_t **bytes)
{
    const struct flow_block *row = &flow->blocks.rows.items[block];
    if (bytes) {
        *instruction = row->instruction;
        *bytes = row->code.bytes ? row->code.bytes + (row->last - row->start) : NULL;
    }
    return row->last;
}

struct flow_step flow_describe_step(const struct flow *flow, uint32_t from, uint32_t to)
{
    const struct flow_block *left = &flow->blocks.rows.items[from],
                            *entered = &flow->blocks.rows.items[to];
    return (struct flow_step){
        .kind = left->instruction.kind,
        .from = left->last,
        .address = entered->start,
        .is_computed = instruction_goes_anywhere(&left->instruction),
        .follows_call = flow_blocks_know(&flow->blocks, entered->start, FACT_AFTER_CALL),
        .is_handler = flow_blocks_know(&flow->blocks, entered->start, FACT_HANDLER),
        .function = images_function_starting(flow->options.images, entered->code.place),
    };
}
