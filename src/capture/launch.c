#include "capture/launch.h"

#include "base/memory.h"
#include "capture/signals.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    EXIT_NOT_RELEASED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127
};

static struct error *cannot_run(const char *program, int number)
{
    struct error *error = error_errno(number, "cannot run %s", program);
    error->kind = number == ENOENT ? ERROR_COMMAND_NOT_FOUND : ERROR_COMMAND_NOT_EXECUTABLE;
    return error;
}

/* 0, or the errno that exec would give. */
static int why_not_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : EACCES;
}

struct error *launch_find_program(const char *name, char **path)
{
    if (strchr(name, '/')) {
        int number = why_not_executable(name);
        *path = string_copy(name);
        return number ? cannot_run(name, number) : NULL;
    }
    const char *folders = getenv("PATH");
    int failure = ENOENT;
    for (const char *next = folders ? folders : "/bin:/usr/bin"; *name; next++) {
        int length = (int)strcspn(next, ":");
        AUTO_FREE char *candidate =
            string_format("%.*s%s/%s", length, next, length ? "" : ".", name);
        int number = why_not_executable(candidate);
        if (!number) {
            *path = TAKE(candidate);
            return NULL;
        }
        if (number == EACCES && access(candidate, F_OK) == 0)
            failure = number;
        next += length;
        if (!*next)
            break;
    }
    return cannot_run(name, failure);
}

static _Noreturn void run_child(const char *path, char *const *arguments, int gate, int report)
{
    signals_restore();
    char go;
    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
        _exit(EXIT_NOT_RELEASED);
    execvp(path, arguments);
    int number = errno;
    if (write(report, &number, sizeof(number)) < 0 || number != ENOENT)
        _exit(EXIT_NOT_EXECUTABLE);
    _exit(EXIT_NOT_FOUND);
}

struct error *launch_prepare(struct launch *launch, char *const *arguments)
{
    *launch = (struct launch){0};
    TRY(launch_find_program(arguments[0], &launch->path));
    int gate[2] = {-1, -1};
    int report[2] = {-1, -1};
    bool piped = pipe2(gate, O_CLOEXEC) == 0 && pipe2(report, O_CLOEXEC | O_NONBLOCK) == 0;
    pid_t pid = piped ? fork() : -1;
    if (pid == 0) {
        close(gate[1]);
        run_child(launch->path, arguments, gate[0], report[1]);
    }
    struct error *error = pid < 0 ? error_errno(errno, "cannot start %s", arguments[0]) : NULL;
    cleanup_close(&gate[0]);
    cleanup_close(&report[1]);
    if (error) {
        cleanup_close(&gate[1]);
        cleanup_close(&report[0]);
        return error;
    }
    signals_leave_job();
    launch->pid = pid;
    launch->gate = gate[1];
    launch->report = report[0];
    return NULL;
}

void launch_deinit(struct launch *launch)
{
    if (launch->pid) {
        close(launch->gate);
        close(launch->report);
    }
    if (launch->pid && !launch->released && !launch->ended) {
        kill(launch->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
    }
    free(launch->path);
    *launch = (struct launch){0};
}

void launch_release(struct launch *launch)
{
    if (!launch->pid || launch->released)
        return;
    launch->released = true;
    /* If this fails the child is dead already, and its status says why. */
    (void)!TEMP_FAILURE_RETRY(write(launch->gate, "", 1));
}

struct error *launch_check_exec(struct launch *launch)
{
    int number;
    if (launch->pid && read(launch->report, &number, sizeof(number)) == sizeof(number))
        return cannot_run(launch->path, number);
    return NULL;
}

bool launch_poll(struct launch *launch)
{
    if (!launch->pid || launch->ended)
        return launch->ended;
    int status = 0;
    pid_t reaped = waitpid(launch->pid, &status, WNOHANG);
    if ((reaped > 0 && !WIFSTOPPED(status)) || (reaped < 0 && errno == ECHILD))
        launch_set_ended(launch, status);
    return launch->ended;
}

void launch_set_ended(struct launch *launch, int wait_status)
{
    launch->ended = true;
    launch->wait_status = wait_status;
}

int launch_exit_code(const struct launch *launch)
{
    if (!launch->ended)
        return 0;
    int status = launch->wait_status;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
