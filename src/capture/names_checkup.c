/* What `doctor` says about where names will come from. */
#include "binary/binary.h"
#include "binary/kernel/kernel.h"
#include "binary/search/binaries.h"
#include "binary/search/debug_file.h"
#include "binary/search/debuginfod.h"
#include "capture/checkup.h"
#include <dlfcn.h>
#include <gnu/libc-version.h>

static void check_c_library(finding_vector *findings)
{
    struct binaries *binaries = binaries_create(&(struct binaries_options){0});
    struct binary *library = NULL;
    Dl_info loaded;
    /* The string is in the library, where a function's address might be that of a PLT stub. */
    if (dladdr(gnu_get_libc_version(), &loaded))
        error_discard(binaries_open(binaries, loaded.dli_fname, &library));
    struct section unused;
    if (library && binary_debug_section(library, ".debug_abbrev", &unused))
        finding_add(findings, "Names in libraries", VERDICT_WORKS, NULL,
                    "the C library has its debug file");
    else
        finding_add(findings, "Names in libraries", VERDICT_LIMITED,
                    "install libc6-dbg, or set DEBUGINFOD_URLS",
                    "the C library has no debug file, so its local functions show as addresses");
    binaries_destroy(binaries);
}

static void check_kernel(finding_vector *findings)
{
    if (kernel_text_address())
        finding_add(findings, "Kernel names", VERDICT_WORKS, NULL, "from /proc/kallsyms");
    else
        finding_add(findings, "Kernel names", VERDICT_LIMITED,
                    "run as root, or: sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
                    "/proc/kallsyms hides its addresses from this user");
}

static void check_debuginfod(finding_vector *findings)
{
    const char *servers = debuginfod_servers();
    if (!servers)
        return;
    struct debuginfod *client = NULL;
    struct error *error = debuginfod_create(NULL, &client);
    if (error)
        finding_add(findings, "debuginfod", VERDICT_UNAVAILABLE, error->remedy, "%s",
                    error->message);
    else
        finding_add(findings, "debuginfod", VERDICT_WORKS, NULL,
                    "missing debug files will be asked of %s", servers);
    error_discard(error);
    debuginfod_destroy(client);
}

static void check_names(finding_vector *findings)
{
    check_c_library(findings);
    check_kernel(findings);
    check_debuginfod(findings);
}

static const struct checkup names_checkup = {.order = 50, .run = check_names};
REGISTRY_ADD(checkup, names_checkup);
