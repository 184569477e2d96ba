#include "recording/remote/tasks.h"

#include "base/memory.h"
#include "binary/symbols/demangle.h"
#include <string.h>

enum {
    /* A task that has ended looks like one that waits. Each holds some 100 kB. */
    TASK_LIMIT = 1024,
    LONGEST_FIRST_HANDLER = 1 << 12 /* blocks */
};

void tasks_deinit(struct tasks *tasks)
{
    vector_for_each(task, &tasks->list)
        free(*task);
    vector_deinit(&tasks->list);
    map_deinit(&tasks->suspended);
}

static struct task *add_task(struct tasks *tasks, struct flow_thread *thread)
{
    struct task *task = *vector_push(&tasks->list, MEMORY_NEW(struct task));
    task->thread = thread;
    return task;
}

struct task *tasks_add_cpu(struct tasks *tasks, struct flow_thread *thread)
{
    struct task *task = add_task(tasks, thread);
    task->is_cpu = true;
    return task;
}

void task_save(struct task *task, uint64_t key)
{
    if (task->key_count == TASK_KEY_LIMIT) {
        task->key_count /= 2;
        memcpy(task->keys, task->keys + task->key_count, task->key_count * sizeof(key));
    }
    task->keys[task->key_count++] = key;
}

bool task_restore(struct task *task, uint64_t key)
{
    for (unsigned i = task->key_count; i--;)
        if (task->keys[i] == key) {
            task->key_count = i;
            return true;
        }
    return false;
}

static void remove_keys(struct tasks *tasks, const struct task *task)
{
    for (unsigned i = 0; i < task->key_count; i++)
        if (map_pointer(&tasks->suspended, task->keys[i]) == task)
            map_remove(&tasks->suspended, task->keys[i]);
}

void tasks_end(struct tasks *tasks, struct task *task, uint32_t completed)
{
    remove_keys(tasks, task);
    flow_close_thread(task->thread, completed);
    for (size_t i = 0; i < tasks->list.count; i++)
        if (tasks->list.items[i] == task)
            tasks->list.items[i] = tasks->list.items[--tasks->list.count];
    free(task);
}

static void end_longest_suspended(struct tasks *tasks)
{
    struct task *oldest = NULL;
    vector_for_each(task, &tasks->list)
        if ((*task)->suspended_at && (!oldest || (*task)->suspended_at < oldest->suspended_at))
            oldest = *task;
    if (oldest)
        tasks_end(tasks, oldest, WALKER_WHOLE_PIECE);
}

static void suspend(struct tasks *tasks, struct task *task, bool by_exception_return)
{
    /* Every process has its user stack at the same address. One that is left in the kernel is
     * resumed there, at its last key. */
    unsigned first =
        tasks->is_stepped && !by_exception_return && task->key_count ? task->key_count - 1 : 0;
    for (unsigned i = first; i < task->key_count; i++)
        map_at(&tasks->suspended, task->keys[i])->pointer = task;
    task->suspended_at = ++tasks->switches;
    flow_suspend(task->thread);
}

static bool is_handler(const struct tasks *tasks, const struct flow_step *step)
{
    return step->is_handler || switch_site_at(tasks->sites, step->address).flags & SITE_TRAP_ENTRY;
}

static void name_by_entry(struct task *task, const struct flow_step *step)
{
    AUTO_FREE char *name = demangle_without_parameters(step->function->name);
    task->unnamed_for = 0;
    flow_name_thread(task->thread, name ?: step->function->name);
}

static struct task *begin_task(struct tasks *tasks, const struct flow_step *step, uint64_t time)
{
    if (tasks->list.count >= TASK_LIMIT)
        end_longest_suspended(tasks);
    struct task *task = add_task(tasks, flow_open_task(tasks->flow, time));
    if (is_handler(tasks, step))
        task->unnamed_for = LONGEST_FIRST_HANDLER;
    else if (step->function)
        name_by_entry(task, step);
    else
        flow_seed(task->thread, NULL, 0, false);
    return task;
}

struct task *tasks_switch(struct tasks *tasks, struct task *task, uint64_t key, uint32_t from,
                          uint32_t to, uint64_t time)
{
    struct flow_step step = flow_describe_step(tasks->flow, from, to);
    bool by_exception_return =
        step.kind == INSTRUCTION_EXCEPTION_RETURN ||
        (tasks->images->is_cortex_m && step.kind != INSTRUCTION_CALL && !step.follows_call);
    bool at_entry = step.function && !step.follows_call && !is_handler(tasks, &step);
    struct task *next = key ? map_pointer(&tasks->suspended, key) : NULL;

    /* A new task can have the memory of one that has ended. But an interrupt can come at any
     * function's first instruction. */
    if (next && at_entry && step.is_computed && !by_exception_return)
        tasks_end(tasks, TAKE(next), WALKER_WHOLE_PIECE);
    /* A handler may move the frame that it returns by. Watched from reset, no task is unknown. */
    bool may_be_unknown =
        key && task->key_count && (tasks->is_stepped || step.kind != INSTRUCTION_EXCEPTION_RETURN);
    bool begins_in_handler = key && is_handler(tasks, &step);
    if (!next && !at_entry && !may_be_unknown && !begins_in_handler)
        return task;

    flow_set_time(task->thread, time);
    suspend(tasks, task, by_exception_return);
    if (!next)
        return begin_task(tasks, &step, time);
    remove_keys(tasks, next);
    task_restore(next, key);
    next->suspended_at = 0;
    flow_resume(next->thread, time);
    return next;
}

void tasks_seek_entry(struct tasks *tasks, struct task *task, uint32_t from, uint32_t to)
{
    struct flow_step step = flow_describe_step(tasks->flow, from, to);
    task->unnamed_for--;
    if ((step.kind == INSTRUCTION_RETURN || step.kind == INSTRUCTION_EXCEPTION_RETURN) &&
        step.function && !step.follows_call && !is_handler(tasks, &step))
        name_by_entry(task, &step);
}

void task_set_name(struct task *task, const char *name)
{
    if (!*name || task->is_cpu)
        return;
    task->unnamed_for = 0;
    flow_name_thread(task->thread, name);
}

void tasks_report(const struct tasks *tasks, struct recording *recording)
{
    if (tasks->switches)
        recording_set_counter(recording, COUNTER_TASK_SWITCHES, tasks->switches);
}
