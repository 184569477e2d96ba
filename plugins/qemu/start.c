/* What has to happen when the library is loaded, before QEMU asks anything of it. */
#include "capture/remote/qemu/release.h"
#include "capture/remote/qemu/shared_log.h"
#include "qemu_api.h"

#include <link.h>
#include <unistd.h>

int qemu_plugin_version;

/* The first object is the program. */
static int find_release(struct dl_phdr_info *program, size_t size, void *data)
{
    int *release = data;
    for (unsigned i = 0; i < program->dlpi_phnum && !*release; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R && !(segment->p_flags & PF_W))
            *release = qemu_release_in((const char *)(program->dlpi_addr + segment->p_vaddr),
                                       segment->p_filesz);
    }
    return 1;
}

/* QEMU reads the version after loading the library, and no one number suits every QEMU. */
static int choose_version(void)
{
    int release = 0;
    if (!qemu_plugin_scoreboard_new)
        return 1;
    dl_iterate_phdr(find_release, &release);
    return release >= QEMU_FIRST_WITH_API_7 ? 7 : 2;
}

/* footfall preloads the library into every program of a command that starts QEMU somewhere, as
 * `make qemu` does. In QEMU it starts the program again with -plugin. */
static void restart_with_plugin(int count, char **arguments, char *option)
{
    char **longer = calloc((size_t)count + 3, sizeof(*longer));
    if (!longer)
        return;
    longer[0] = arguments[0];
    longer[1] = "-plugin";
    longer[2] = option;
    memcpy(longer + 3, arguments + 1, (size_t)(count - 1) * sizeof(*longer));
    unsetenv(SHARED_OPTION_VARIABLE);
    /* This library comes first in the list, and a guest in user mode is not to get it. */
    const char *others = strchr(getenv("LD_PRELOAD") ?: "", ':');
    if (others)
        setenv("LD_PRELOAD", others + 1, true);
    else
        unsetenv("LD_PRELOAD");
    char path[4096] = "";
    if (readlink("/proc/self/exe", path, sizeof(path) - 1) > 0)
        execv(path, longer);
    free(longer);
}

__attribute__((constructor)) static void start(int count, char **arguments)
{
    if (!qemu_plugin_tb_n_insns)
        return;
    char *option = getenv(SHARED_OPTION_VARIABLE);
    if (option && count > 0)
        restart_with_plugin(count, arguments, option);
    qemu_plugin_version = choose_version();
}
