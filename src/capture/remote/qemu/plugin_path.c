#include "capture/remote/qemu/plugin_path.h"

#include "base/memory.h"
#include <errno.h>
#include <libgen.h>

#define PLUGIN_NAME "footfall-qemu.so"

struct error *plugin_path_find(char **path)
{
    static const char *const folders[] = {"plugins/qemu", ".", "../lib/footfall"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_errno(errno, "cannot find footfall's own program");
    const char *home = dirname(program);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *candidate = string_format("%s/%s/" PLUGIN_NAME, home, folders[i]);
        *path = realpath(candidate, NULL);
        if (*path)
            return NULL;
    }
    return error_remedy(
        error_create(PLUGIN_NAME " is neither in %s nor in %s/../lib/footfall", home, home),
        "install footfall with `make install`, or copy the plugin beside it");
}
