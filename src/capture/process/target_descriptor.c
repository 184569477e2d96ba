#include "capture/process/target_descriptor.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "capture/process/procfs.h"
#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

/* Of MEM_MAJOR. */
enum {
    ZERO_MINOR = 5,
    FULL_MINOR = 7,
    URANDOM_MINOR = 9
};

void descriptor_init(struct target_descriptor *descriptor, uint32_t tid, int number)
{
    *descriptor = (struct target_descriptor){tid, number, -1};
}

void descriptor_deinit(struct target_descriptor *descriptor)
{
    cleanup_close(&descriptor->copy);
}

static void get_option(struct target_descriptor *descriptor, int option, void *value,
                       socklen_t size)
{
    if (descriptor_can_be_asked(descriptor))
        getsockopt(descriptor->copy, SOL_SOCKET, option, value, &size);
}

static enum descriptor_kind kind_of_socket(struct target_descriptor *descriptor, const char *path)
{
    char protocol[32] = "";
    int type = 0;
    /* This works in any container, and names the common streams. */
    getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    if (strstr(protocol, "TCP") || !strcmp(protocol, "UNIX-STREAM"))
        return DESCRIPTOR_STREAM_SOCKET;
    get_option(descriptor, SO_TYPE, &type, sizeof(type));
    return type == SOCK_STREAM ? DESCRIPTOR_STREAM_SOCKET
           : type              ? DESCRIPTOR_DATAGRAM_SOCKET
                               : DESCRIPTOR_OTHER;
}

static enum descriptor_kind kind_of_device(dev_t device)
{
    if (major(device) == MEM_MAJOR)
        return minor(device) == ZERO_MINOR ||
                       (minor(device) >= FULL_MINOR && minor(device) <= URANDOM_MINOR)
                   ? DESCRIPTOR_ENDLESS
                   : DESCRIPTOR_OTHER;
    AUTO_FREE char *tty =
        string_format("/sys/dev/char/%u:%u/../../tty", major(device), minor(device));
    /* Only the ends of pseudo-terminals that programs run on have no entry there. */
    return major(device) - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT ||
                   major(device) == TTYAUX_MAJOR || !access(tty, F_OK)
               ? DESCRIPTOR_TERMINAL
               : DESCRIPTOR_OTHER;
}

enum descriptor_kind descriptor_kind(struct target_descriptor *descriptor)
{
    struct stat file;
    AUTO_FREE char *path = string_format("/proc/%u/fd/%d", descriptor->tid, descriptor->number);
    if (stat(path, &file) < 0)
        return DESCRIPTOR_OTHER;
    return S_ISFIFO(file.st_mode)   ? DESCRIPTOR_PIPE
           : S_ISSOCK(file.st_mode) ? kind_of_socket(descriptor, path)
           : S_ISCHR(file.st_mode)  ? kind_of_device(file.st_rdev)
                                    : DESCRIPTOR_OTHER;
}

bool descriptor_blocks(const struct target_descriptor *descriptor)
{
    AUTO_FREE char *text =
        file_read_text("/proc/%u/fdinfo/%d", descriptor->tid, descriptor->number);
    const char *line = text ? strstr(text, "\nflags:") : NULL;
    return line && !(strtoul(line + strlen("\nflags:"), NULL, 8) & O_NONBLOCK);
}

bool descriptor_can_be_asked(struct target_descriptor *descriptor)
{
    struct thread_status status;
    if (descriptor->copy < 0 && procfs_read_status(descriptor->tid, &status)) {
        AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, status.pid, 0);
        descriptor->copy = (int)syscall(SYS_pidfd_getfd, process, descriptor->number, 0);
    }
    return descriptor->copy >= 0;
}

int descriptor_poll(struct target_descriptor *descriptor, short events)
{
    if (!descriptor_can_be_asked(descriptor))
        return 0;
    struct pollfd state = {descriptor->copy, events};
    poll(&state, 1, 0);
    return state.revents;
}

uint64_t descriptor_timeout(struct target_descriptor *descriptor, int option)
{
    struct timeval timeout = {0};
    get_option(descriptor, option, &timeout, sizeof(timeout));
    return (uint64_t)timeout.tv_sec * NS_PER_SECOND + (uint64_t)timeout.tv_usec * NS_PER_US;
}

int descriptor_take_error(struct target_descriptor *descriptor)
{
    int error = 0;
    get_option(descriptor, SO_ERROR, &error, sizeof(error));
    return error;
}
