#include "cli/pager.h"

#include "base/common.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

/*
 * The process that the shell waits for must outlive the pager, or the prompt and the pager would
 * share the terminal; and a view must end at once when the user quits the pager. So the first
 * process only waits for both, and a child goes on as the view, which SIGPIPE then ends.
 */

static _Noreturn void run_pager(const char *command, const int ends[2])
{
    dup2(ends[0], STDIN_FILENO);
    close(ends[1]);
    /* Until the first line is ready, the terminal belongs to the progress line. */
    poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    setenv("LESS", "FRSX", 0); /* quit if it fits, keep colour, cut long lines, leave the text */
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(EXIT_FAILURE);
}

static _Noreturn void wait_for_both(pid_t view, pid_t pager)
{
    signal(SIGINT, SIG_IGN);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(view, &status, 0));
    TEMP_FAILURE_RETRY(waitpid(pager, NULL, 0));
    if (WIFSIGNALED(status))
        _exit(WTERMSIG(status) == SIGPIPE ? 0 : 128 + WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}

void pager_start(void)
{
    const char *command = getenv("PAGER");
    if (!command)
        command = "command -v less >/dev/null && exec less; exec cat";
    int ends[2];
    if (!isatty(STDOUT_FILENO) || !*command || strcmp(command, "cat") == 0 ||
        pipe2(ends, O_CLOEXEC) < 0)
        return;
    fflush(NULL);
    pid_t pager = fork();
    if (pager == 0)
        run_pager(command, ends);
    pid_t view = pager > 0 ? fork() : -1;
    if (view == 0)
        dup2(ends[1], STDOUT_FILENO);
    close(ends[0]);
    close(ends[1]);
    if (view > 0)
        wait_for_both(view, pager);
}
