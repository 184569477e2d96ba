/* Where an RTOS keeps the name of the task that runs. The QEMU plugin reads this too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TASK_NAME_SIZE = 32
};

struct rtos_layout {
    uint64_t current; /* the address of the first CPU's pointer to its task; 0 with no RTOS */
    uint64_t started; /* of a word that is 0 until the scheduler runs; 0 if there is none */
    uint32_t cpu_stride, pointer_size, name_offset;
    /* A task can run if the number of this size at this offset lies in this range. */
    uint32_t state_offset, state_size;
    uint64_t ready_start, ready_end;
};

typedef bool guest_reader(void *context, uint64_t address, void *bytes, size_t size);

/* "" if it has none. */
static inline void rtos_read_name(const struct rtos_layout *layout, uint64_t task,
                                  guest_reader *read, void *context, char name[TASK_NAME_SIZE])
{
    if (!read(context, task + layout->name_offset, name, TASK_NAME_SIZE))
        name[0] = '\0';
    name[TASK_NAME_SIZE - 1] = '\0';
}

/* Gives the task's address, or 0 if there is none. The name is "" if it has none. */
static inline uint64_t rtos_read_task(const struct rtos_layout *layout, unsigned cpu,
                                      guest_reader *read, void *context, char name[TASK_NAME_SIZE])
{
    uint64_t task = 0;
    uint32_t started = !layout->started;
    name[0] = '\0';
    if (!layout->current ||
        (!started && (!read(context, layout->started, &started, sizeof(started)) || !started)) ||
        !read(context, layout->current + (uint64_t)cpu * layout->cpu_stride, &task,
              layout->pointer_size) ||
        !task)
        return 0;
    rtos_read_name(layout, task, read, context, name);
    return task;
}
