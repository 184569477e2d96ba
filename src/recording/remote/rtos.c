#include "recording/remote/rtos.h"

#include "binary/dwarf/members.h"

/* In a TCB of the default configuration: a stack pointer, two list items of five words each, a
 * priority and a stack come before the name. */
enum {
    FREERTOS_WORDS_BEFORE_NAME = 13
};

static bool find_variable(const struct target_image *image, const char *name, uint64_t *address)
{
    struct symbol symbol;
    bool found = binary_find_symbol(image->binary, name, &symbol);
    if (found)
        *address = symbol.address + image->bias;
    return found;
}

static bool find_freertos(const struct target_image *image, struct rtos_layout *layout)
{
    uint64_t offset = 0;
    if (find_variable(image, "pxCurrentTCBs", &layout->current))
        layout->cpu_stride = layout->pointer_size;
    else if (!find_variable(image, "pxCurrentTCB", &layout->current))
        return false;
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
    uint64_t kernel = 0, cpus = 0, current = 0, name = 0, cpu_size = 0, size = 0;
    if (!find_variable(image, "_kernel", &kernel) ||
        !binary_find_member(image->binary, "z_kernel", "cpus", &cpus, &size) ||
        !binary_find_member(image->binary, "_cpu", "current", &current, &cpu_size) ||
        !binary_find_member(image->binary, "k_thread", "name", &name, &size))
        return false;
    layout->current = kernel + cpus + current;
    layout->cpu_stride = (uint32_t)cpu_size;
    layout->name_offset = (uint32_t)name;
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
