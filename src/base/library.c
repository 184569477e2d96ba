#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

struct error *library_load(const char *soname, const char *package,
                           const struct library_symbol *symbols, size_t count)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_remedy(error_create("cannot load %s", dlerror()), "install %s", package);
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return error_remedy(error_create("%s has no %s", soname, symbols[i].name),
                                "install a newer %s", package);
        memcpy(symbols[i].pointer, &address, sizeof(address));
    }
    return NULL;
}
