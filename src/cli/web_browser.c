#include "cli/web_browser.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/vector.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

static char *address_of(const char *absolute_path)
{
    struct buffer address = {0};
    buffer_append_string(&address, "file://");
    for (const uint8_t *next = (const uint8_t *)absolute_path; *next; next++) {
        bool plain = *next < 0x80 && (isalnum(*next) || strchr("/-._~", *next));
        buffer_printf(&address, plain ? "%c" : "%%%02X", *next);
    }
    return buffer_take_string(&address);
}

/* In a session of its own and with no output, since it may outlive footfall. Gives an errno. */
static int start_detached(char *const *arguments)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int descriptor = 0; descriptor < 3; descriptor++)
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    int failure = posix_spawnp(NULL, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int start_command(char *command, char *address)
{
    AUTO(vector_deinit) VECTOR(char *) arguments = {0};
    bool placed = false;
    for (char *word; (word = strsep(&command, " "));) {
        placed |= strcmp(word, "%s") == 0;
        if (*word)
            vector_push(&arguments, strcmp(word, "%s") == 0 ? address : word);
    }
    if (!arguments.count || arguments.items[0] == address)
        return ENOENT;
    vector_push(&arguments, placed ? NULL : address);
    vector_push(&arguments, NULL);
    return start_detached(arguments.items);
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

struct error *web_browser_open(const char *path)
{
    if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
        return error_create("there is no desktop to start a browser on");
    AUTO_FREE char *absolute_path = realpath(path, NULL);
    if (!absolute_path)
        return error_errno(errno, "cannot find it for a browser");
    AUTO_FREE char *address = address_of(absolute_path);
    const char *browsers = is_set("BROWSER") ? getenv("BROWSER") : "xdg-open";
    AUTO_FREE char *commands = string_copy(browsers);
    int failure = ENOENT;
    for (char *rest = commands; rest && failure;)
        failure = start_command(strsep(&rest, ":"), address);
    return failure ? error_errno(failure, "cannot start the browser %s", browsers) : NULL;
}
