/* pair FILE: two threads that do nothing but wake each other. The file's first word counts their
 * turns. It ends with its input. */
#include "common.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static volatile uint64_t *turns;
static int whose_turn;

FRAME static void *take_turns(void *argument)
{
    for (int me = argument != NULL;; ++*turns) {
        while (__atomic_load_n(&whose_turn, __ATOMIC_ACQUIRE) != me)
            syscall(SYS_futex, &whose_turn, FUTEX_WAIT_PRIVATE, !me, NULL);
        __atomic_store_n(&whose_turn, !me, __ATOMIC_RELEASE);
        syscall(SYS_futex, &whose_turn, FUTEX_WAKE_PRIVATE, 1);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    int file = open(arguments[1], O_RDWR | O_CREAT, 0644);
    if (ftruncate(file, sizeof(*turns)))
        abort();
    turns = mmap(NULL, sizeof(*turns), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    start_thread_named("ping", take_turns, NULL);
    start_thread_named("pong", take_turns, &file);
    say_ready();
    await_end_of_input();
}
