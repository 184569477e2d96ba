#include "base/subprocess.h"

#include "base/file.h"
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    CPU_SECONDS_LIMIT = 600
};

bool subprocess_filter(const char *const *arguments, const void *input, size_t input_size,
                       struct buffer *output)
{
    AUTO_CLOSE int given = memfd_create("input", MFD_CLOEXEC);
    AUTO_CLOSE int printed = memfd_create("output", MFD_CLOEXEC);
    if (given < 0 || printed < 0 || error_discard(file_write_all(given, "", input, input_size)) ||
        lseek(given, 0, SEEK_SET) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, given, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, printed, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    int status = posix_spawnp(&pid, *arguments, &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status == 0)
        prlimit(pid, RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_LIMIT, CPU_SECONDS_LIMIT}, NULL);
    return status == 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0 &&
           lseek(printed, 0, SEEK_SET) == 0 &&
           !error_discard(file_read_descriptor(printed, "", SIZE_MAX - 1, output));
}
