/* Loads `-plugin file=PATH,ARGUMENT` as QEMU does, claiming an interface that is yet to come. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

int main(int count, char **arguments)
{
    struct {
        const char *target_name;
        int oldest_version, version;
    } info = {"arm", 1, 99};
    char *comma = strrchr(arguments[2], ',');
    char *argument = comma + 1;
    *comma = '\0';
    void *plugin = dlopen(arguments[2] + strlen("file="), RTLD_LAZY);
    int (*install)(uint64_t, const void *, int, char **) = dlsym(plugin, "qemu_plugin_install");
    return install(1, &info, 1, &argument);
}
