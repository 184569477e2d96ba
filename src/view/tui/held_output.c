#include "view/tui/held_output.h"

#include "base/file.h"
#include "base/helper_thread.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

enum {
    HELD_LIMIT = 8 << 20,
    READ_SIZE = 1 << 16
};

static void pass_on(const struct held_output *held, struct buffer *bytes, uint64_t *dropped)
{
    if (*dropped)
        dprintf(held->terminal, "footfall: the first %s of the command's output is left out\n",
                text_size(*dropped).text);
    error_discard(file_write_all(held->terminal, "the terminal", bytes->bytes, bytes->size));
    bytes->size = *dropped = 0;
}

/* False at the end of the pipe. */
static bool take_output(const struct held_output *held, struct buffer *bytes, uint64_t *dropped)
{
    if (bytes->size >= HELD_LIMIT) {
        bytes->size -= HELD_LIMIT / 2;
        memmove(bytes->bytes, bytes->bytes + HELD_LIMIT / 2, bytes->size);
        *dropped += HELD_LIMIT / 2;
    }
    ssize_t size = read(held->pipe, buffer_room(bytes, READ_SIZE), READ_SIZE);
    bytes->size += (size_t)MAX(size, 0);
    return size > 0;
}

static void *relay(void *argument)
{
    const struct held_output *held = argument;
    AUTO(buffer_deinit) struct buffer bytes = {0};
    uint64_t dropped = 0;
    struct pollfd sources[] = {{held->pipe, POLLIN}, {held->control[0], POLLIN}};
    for (bool released = false, ending = false; !ending;) {
        if (poll(sources, COUNT_OF(sources), -1) < 0)
            continue;
        if (sources[0].revents && !take_output(held, &bytes, &dropped))
            sources[0].fd = -1;
        if (sources[1].revents) {
            ending = read(held->control[0], &(char){0}, 1) <= 0;
            released = true;
        }
        if (released)
            pass_on(held, &bytes, &dropped);
    }
    return NULL;
}

struct error *held_output_init(struct held_output *held)
{
    int ends[2];
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    *held = (struct held_output){.terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)};
    if (nothing < 0 || held->terminal < 0 || pipe2(ends, O_CLOEXEC) ||
        pipe2(held->control, O_CLOEXEC))
        return error_errno(errno, "cannot make a pipe for the command's output");
    held->pipe = ends[0];
    AUTO_CLOSE int writing_end = ends[1];
    int failure = helper_thread_start(&held->thread, relay, held);
    if (failure)
        return error_errno(failure, "cannot start a thread for the command's output");
    held->running = true;
    for (int descriptor = 0; descriptor < 3; descriptor++) {
        held->saved[descriptor] = isatty(descriptor) ? fcntl(descriptor, F_DUPFD_CLOEXEC, 3) : -1;
        if (held->saved[descriptor] >= 0)
            dup2(descriptor ? writing_end : nothing, descriptor);
    }
    return NULL;
}

void held_output_restore_descriptors(struct held_output *held)
{
    for (int descriptor = 0; held->running && descriptor < 3; descriptor++) {
        if (held->saved[descriptor] < 0)
            continue;
        dup2(held->saved[descriptor], descriptor);
        close(held->saved[descriptor]);
        held->saved[descriptor] = -1;
    }
}

void held_output_release(struct held_output *held)
{
    if (held->running)
        (void)!write(held->control[1], "", 1);
}

void held_output_deinit(struct held_output *held)
{
    if (!held->running)
        return;
    held_output_restore_descriptors(held);
    close(held->control[1]);
    pthread_join(held->thread, NULL);
    close(held->control[0]);
    close(held->pipe);
    close(held->terminal);
    held->running = false;
}
