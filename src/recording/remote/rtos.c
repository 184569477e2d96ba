#include "recording/remote/rtos.h"

#include "binary/dwarf/members.h"

/* In a TCB of the default configuration: a stack pointer, two list items of five words each, a
 * priority and a stack come before the name. */
enum {
    FREERTOS_WORDS_BEFORE_NAME = 13
};

enum {
    ZEPHYR_THREAD_QUEUED = 1 << 7
};

static bool find_variable(const struct target_image *image, const char *name, uint64_t *address)
{
    struct symbol symbol;
    bool found = binary_find_symbol(image->binary, name, &symbol);
    if (found)
        *address = symbol.address + image->bias;
    return found;
}

/* A task's state is the list that it is in. */
static void find_freertos_state(const struct target_image *image, struct rtos_layout *layout)
{
    struct symbol lists;
    uint64_t item = 0, list = 0, size = 0;
    if (!binary_find_symbol(image->binary, "pxReadyTasksLists", &lists) ||
        !binary_find_member(image->binary, "tskTaskControlBlock", "xStateListItem", &item, &size) ||
        !(binary_find_member(image->binary, "xLIST_ITEM", "pvContainer", &list, &size) ||
          binary_find_member(image->binary, "xLIST_ITEM", "pxContainer", &list, &size)))
        return;
    layout->state_offset = (uint32_t)(item + list);
    layout->state_size = layout->pointer_size;
    layout->ready_start = lists.address + image->bias;
    layout->ready_end = layout->ready_start + lists.size;
}

static bool find_freertos(const struct target_image *image, struct rtos_layout *layout)
{
    uint64_t offset = 0;
    if (find_variable(image, "pxCurrentTCBs", &layout->current))
        layout->cpu_stride = layout->pointer_size;
    else if (!find_variable(image, "pxCurrentTCB", &layout->current))
        return false;
    find_freertos_state(image, layout);
    find_variable(image, "xSchedulerRunning", &layout->started);
    bool is_described = binary_find_member(image->binary, "tskTaskControlBlock", "pcTaskName",
                                           &offset, &(uint64_t){0});
    layout->name_offset =
        is_described ? (uint32_t)offset : FREERTOS_WORDS_BEFORE_NAME * layout->pointer_size;
    return true;
}

/* Threads have names only with CONFIG_THREAD_NAME. */
static bool find_zephyr(const struct target_image *image, struct rtos_layout *layout)
{
    uint64_t kernel = 0, cpus = 0, current = 0, name = 0, state = 0, cpu_size = 0, size = 0;
    if (!find_variable(image, "_kernel", &kernel) ||
        !binary_find_member(image->binary, "z_kernel", "cpus", &cpus, &size) ||
        !binary_find_member(image->binary, "_cpu", "current", &current, &cpu_size) ||
        !binary_find_member(image->binary, "k_thread", "name", &name, &size))
        return false;
    layout->current = kernel + cpus + current;
    layout->cpu_stride = (uint32_t)cpu_size;
    layout->name_offset = (uint32_t)name;
    if (binary_find_member(image->binary, "_thread_base", "thread_state", &state, &size)) {
        layout->state_offset = (uint32_t)state; /* a thread begins with its base */
        layout->state_size = 1;
        layout->ready_start = ZEPHYR_THREAD_QUEUED;
        layout->ready_end = UINT8_MAX + 1;
    }
    return true;
}

struct rtos_layout rtos_find(const struct images *images)
{
    vector_for_each(image, &images->list) {
        struct rtos_layout layout = {.pointer_size =
                                         arch_of_isa(binary_info(image->binary)->isa)->word_size};
        if (find_freertos(image, &layout) || find_zephyr(image, &layout))
            return layout;
    }
    return (struct rtos_layout){0};
}
