/*
 * Three equal tasks, which spend nearly all their time in one shared function and so are suspended
 * at the same addresses. They yield, or with -DPREEMPTIVE a timer takes the CPU from them.
 *   -DSLICES=N  switches until finished()
 *   -DRTOS      with FreeRTOS's symbols, and the name at an offset that only the DWARF tells
 *   -DLISTS     with all of FreeRTOS's structures that OpenOCD reads, and a task that is blocked
 *   -DPENDS     with -DPREEMPTIVE on a Cortex-M: they ask for PendSV themselves, with no timer
 *   -DZEPHYR    with Zephyr's symbols
 */
#include "board.h"

#ifndef SLICES
#define SLICES 60
#endif
#ifndef WORK
#define WORK 40
#endif
#define KEPT __attribute__((noinline))

enum {
    TASKS = 3,
    STACK_WORDS = 160
};

#ifdef ZEPHYR
#define tskTaskControlBlock k_thread
#define pcTaskName name
#endif

struct xLIST_ITEM {
    unsigned long value;
    struct xLIST_ITEM *next, *previous;
    void *owner, *pvContainer;
};

struct tskTaskControlBlock {
    unsigned long *stack;
#ifdef LISTS
    struct xLIST_ITEM xStateListItem;
    unsigned long others[7];
#endif
    char pcTaskName[16];
} tasks[] = {{.pcTaskName = "Sensor"},
             {.pcTaskName = "Motor"},
             {.pcTaskName = "Display"},
             {.pcTaskName = "Logger"}};

#if defined(RTOS) || defined(LISTS)
struct tskTaskControlBlock *pxCurrentTCB;
#define CURRENT pxCurrentTCB
#elif defined(ZEPHYR)
struct z_kernel {
    long other;
    struct _cpu {
        long nested;
        struct k_thread *current;
    } cpus[1];
} _kernel;
#define CURRENT _kernel.cpus[0].current
#else
struct tskTaskControlBlock *CURRENT;
#endif

static unsigned long stacks[TASKS + 1][STACK_WORDS] __attribute__((aligned(16)));
volatile unsigned slices, results[TASKS];

KEPT void finished(void)
{
    for (;;)
        slices = SLICES + 1;
}

/* Takes the stack pointer of the task that is left, and gives that of the next. */
KEPT unsigned long *next_stack(unsigned long *left)
{
    if (slices++ == SLICES)
        finished();
    if (CURRENT)
        CURRENT->stack = left;
    CURRENT = CURRENT && CURRENT < tasks + TASKS - 1 ? CURRENT + 1 : tasks;
    return CURRENT->stack;
}

#include "switches.h"

KEPT unsigned filter(unsigned value)
{
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < WORK; i++) {
            value = value * 33 + 1;
            __asm__ volatile("" : "+r"(value));
        }
#ifndef PREEMPTIVE
        yield();
#elif defined(PENDS)
        on_timer();
        __asm__ volatile("isb");
#endif
    }
    return value;
}

#define TASK(entry, step, index) \
    KEPT void step(void) \
    { \
        results[index] = filter(results[index]); \
    } \
    void entry(void) \
    { \
        begin_task(); \
        for (;;) \
            step(); \
    }
TASK(sensor_task, read_sensor, 0)
TASK(motor_task, drive_motor, 1)
TASK(display_task, draw_display, 2)

static void create(int index, void (*entry)(void))
{
    unsigned long *frame = tasks[index].stack = stacks[index] + STACK_WORDS - FRAME_WORDS;
    frame[FRAME_PC] = (unsigned long)entry;
    complete_frame(frame);
}

#ifdef LISTS
struct list {
    unsigned long count, unused[3];
    struct xLIST_ITEM *last;
} pxReadyTasksLists[1], xDelayedTaskList1, xDelayedTaskList2, xPendingReadyList;
struct list *pxDelayedTaskList, *pxOverflowDelayedTaskList;
unsigned long uxCurrentNumberOfTasks, uxTopUsedPriority;

static void put_in_list(struct list *list, struct tskTaskControlBlock *task)
{
    task->xStateListItem = (struct xLIST_ITEM){0, list->last, list->last, task, list};
    list->last = &task->xStateListItem;
    list->count++;
    uxCurrentNumberOfTasks++;
}

void logger_task(void)
{
    for (;;)
        continue;
}
#endif

void on_exception(void)
{
}

void other_cpu(void)
{
}

int main(void)
{
    create(0, sensor_task);
    create(1, motor_task);
    create(2, display_task);
#ifdef LISTS
    create(TASKS, logger_task);
    for (int i = 0; i <= TASKS; i++)
        put_in_list(i < TASKS ? pxReadyTasksLists : &xDelayedTaskList1, &tasks[i]);
#endif
    start_scheduler();
    power_off();
}
