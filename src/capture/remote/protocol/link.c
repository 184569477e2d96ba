#include "capture/remote/protocol/link.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>

enum {
    RECEIVE_SIZE = 16384
};

#define CLOSE_TIMEOUT (200 * NS_PER_MS)

/* False once the deadline has passed. */
static bool wait_for(int descriptor, short events, uint64_t deadline)
{
    for (;;) {
        uint64_t now = clock_now();
        struct timespec left = clock_timespec(deadline > now ? deadline - now : 0);
        struct pollfd wanted = {.fd = descriptor, .events = events};
        int ready = ppoll(&wanted, 1, &left, NULL);
        if (ready >= 0 || errno != EINTR)
            return ready > 0;
    }
}

/* Gives 0 or an errno value. */
static int connect_to(struct link *link, const struct sockaddr *address, socklen_t size,
                      uint64_t deadline)
{
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return errno;
    int failure = connect(descriptor, address, size) ? errno : 0;
    if (failure == EINPROGRESS) {
        socklen_t failure_size = sizeof(failure);
        failure = ETIMEDOUT;
        if (wait_for(descriptor, POLLOUT, deadline))
            getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &failure, &failure_size);
    }
    if (failure)
        close(descriptor);
    else
        link->socket = descriptor;
    return failure;
}

static struct error *connection_error(int failure, const char *address)
{
    if (!failure)
        return NULL;
    return error_remedy(error_errno(failure, "cannot connect to %s", address),
                        "start the stub first, as with `gdbserver :1234 PROGRAM` or "
                        "QEMU's `-S -gdb tcp:localhost:1234`");
}

static struct error *open_unix(struct link *link, const char *path, uint64_t deadline)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path))
        return error_errno(ENAMETOOLONG, "cannot connect to %s", path);
    memcpy(address.sun_path, path, strlen(path));
    return connection_error(
        connect_to(link, (struct sockaddr *)&address, sizeof(address), deadline), path);
}

/* Its speed stays as it is: a USB probe has none, and `stty` sets a UART's. */
static struct error *open_serial(struct link *link, const char *path)
{
    struct termios mode;
    link->is_serial = true;
    link->socket = open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (link->socket < 0 && errno == EACCES)
        return error_remedy(error_errno(errno, "cannot open %s", path),
                            "join the group that owns the device, usually dialout");
    if (link->socket < 0)
        return error_errno(errno, "cannot open %s", path);
    if (tcgetattr(link->socket, &mode))
        return error_create("%s is not a serial device", path);
    cfmakeraw(&mode);
    mode.c_cflag |= CLOCAL | CREAD;
    if (tcsetattr(link->socket, TCSAFLUSH, &mode))
        return error_errno(errno, "cannot set up %s", path);
    return NULL;
}

static void tune_tcp(int descriptor)
{
    /* Without TCP_NODELAY each step waits 40 ms for a delayed acknowledgement. The probes find a
     * line that went dead while the target ran and nothing was expected on it. */
    const int settings[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},  {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 5}, {IPPROTO_TCP, TCP_KEEPINTVL, 2},
        {IPPROTO_TCP, TCP_KEEPCNT, 5},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setsockopt(descriptor, settings[i][0], settings[i][1], &settings[i][2], sizeof(int));
}

static struct error *open_tcp(struct link *link, const char *address, uint64_t deadline)
{
    const char *colon = strrchr(address, ':');
    const char *start =
        text_starts_with(address, "tcp:") && colon > address + 3 ? address + 4 : address;
    size_t length = (size_t)(colon - start);
    bool bracketed = length >= 2 && start[0] == '[' && start[length - 1] == ']';
    AUTO_FREE char *host = memory_copy(start + bracketed, length - (bracketed ? 2 : 0));

    char *end = NULL;
    unsigned long port = strtoul(colon + 1, &end, 10);
    if (*end || port < 1 || port > UINT16_MAX)
        return error_usage("%s does not end in a port from 1 to 65535", address);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(*host ? host : NULL, colon + 1, &hints, &found);
    if (status)
        return error_create("cannot find the host %s: %s", host, gai_strerror(status));
    int failure = EHOSTUNREACH;
    for (const struct addrinfo *next = found; next && failure; next = next->ai_next) {
        int attempt = connect_to(link, next->ai_addr, next->ai_addrlen, deadline);
        if (!attempt || failure != ECONNREFUSED) /* a refusal says more than a lack of IPv6 */
            failure = attempt;
    }
    freeaddrinfo(found);
    if (!failure)
        tune_tcp(link->socket);
    return connection_error(failure, address);
}

static _Noreturn void become_command(const char *command, int descriptor)
{
    /* Ctrl-C is for footfall, which still needs the stub to let the target go. And gdbserver spins
     * for ever on a closed input, so it must not outlive footfall. */
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGPIPE, SIG_DFL);
    if (dup2(descriptor, STDIN_FILENO) >= 0 && dup2(descriptor, STDOUT_FILENO) >= 0)
        execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(127);
}

static struct error *open_command(struct link *link, const char *command)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
        return error_errno(errno, "cannot run %s", command);
    AUTO_CLOSE int theirs = pair[1];
    link->socket = pair[0];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(errno, "cannot run %s", command);
    if (!pid)
        become_command(command, theirs);
    link->command = pid;
    return NULL;
}

struct error *link_open(struct link *link, const char *address, uint64_t deadline)
{
    *link = (struct link){.socket = -1};
    if (text_starts_with(address, "stdio:"))
        return open_command(link, address + strlen("stdio:"));
    if (text_starts_with(address, "unix://"))
        return open_unix(link, address + strlen("unix://"), deadline);
    struct stat status;
    if (!stat(address, &status) && S_ISCHR(status.st_mode))
        return open_serial(link, address);
    if (strchr(address, '/') || !strchr(address, ':'))
        return open_unix(link, address, deadline);
    return open_tcp(link, address, deadline);
}

/* Leaves it unreaped, so that its id goes on naming its process group. */
static void wait_a_little(pid_t pid)
{
    uint64_t deadline = clock_now() + CLOSE_TIMEOUT;
    siginfo_t ended = {0};
    while (!waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) && !ended.si_pid &&
           clock_now() < deadline)
        usleep(2000);
}

void link_drain(struct link *link)
{
    if (link->is_serial) {
        tcdrain(link->socket);
        return;
    }
    char ignored[256];
    uint64_t deadline = clock_now() + CLOSE_TIMEOUT;
    shutdown(link->socket, SHUT_WR);
    while (wait_for(link->socket, POLLIN, deadline) && clock_now() < deadline &&
           read(link->socket, ignored, sizeof(ignored)) > 0)
        continue;
}

void link_close(struct link *link)
{
    if (link->command) {
        wait_a_little(link->command);
        kill(-link->command, SIGTERM);
        wait_a_little(link->command);
        kill(-link->command, SIGKILL);
        while (waitpid(link->command, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    cleanup_close(&link->socket);
    *link = (struct link){.socket = -1};
}

static struct error *transfer_error(int failure)
{
    if (failure == EPIPE || failure == ECONNRESET)
        return error_create("the stub closed the connection");
    return error_errno(failure, "the connection to the stub was lost");
}

struct error *link_send(struct link *link, const void *bytes, size_t size, uint64_t deadline)
{
    for (size_t done = 0; done < size;) {
        const char *rest = (const char *)bytes + done;
        ssize_t sent = link->is_serial
                           ? write(link->socket, rest, size - done)
                           : send(link->socket, rest, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN && errno != EINTR)
            return transfer_error(errno);
        else if (!wait_for(link->socket, POLLOUT, deadline))
            return error_create("the stub has stopped reading");
    }
    return NULL;
}

struct error *link_receive(struct link *link, struct buffer *received, uint64_t deadline)
{
    if (!wait_for(link->socket, POLLIN, deadline))
        return NULL;
    uint8_t *room = buffer_room(received, RECEIVE_SIZE);
    ssize_t size = link->is_serial ? read(link->socket, room, RECEIVE_SIZE)
                                   : recv(link->socket, room, RECEIVE_SIZE, MSG_DONTWAIT);
    if (size > 0)
        received->size += (size_t)size;
    else if (!size || (errno != EAGAIN && errno != EINTR))
        return transfer_error(size ? errno : EPIPE);
    return NULL;
}
