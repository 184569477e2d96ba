/* What `doctor` says of the translate engine. */
#include "capture/checkup.h"
#include "base/text.h"
#include "capture/launch.h"
#include "capture/process/refusal.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/cache_folder.h"
#include <errno.h>
#include <sys/mman.h>

#define TOPIC "Exact tracing"

static struct error *try_ptrace(void)
{
    AUTO(launch_deinit) struct launch child = {0}; /* it is never let run */
    TRY(launch_prepare(&child, (char *const[]){"/proc/self/exe", NULL}));
    return tracee_seize((uint32_t)child.pid, 0);
}

static struct error *try_shared_code(void)
{
    AUTO_CLOSE int file = memfd_create("footfall", MFD_CLOEXEC);
    void *code = file < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    if (code == MAP_FAILED)
        return error_remedy(error_errno(errno, "cannot run code from shared memory"),
                            "use --engine step");
    munmap(code, 1);
    return NULL;
}

static struct error *try_translating(void)
{
#if !defined(__x86_64__)
    return error_create("the translate engine runs only on x86-64");
#endif
    TRY(try_ptrace());
    return try_shared_code();
}

static void check_cache(finding_vector *findings)
{
    AUTO(cache_folder_deinit) struct cache_folder folder;
    struct error *error = cache_folder_init(&folder);
    if (error)
        finding_add(findings, "Saved translations", VERDICT_LIMITED,
                    "set XDG_CACHE_HOME to a folder of your own",
                    "none, so every trace starts slowly: %s", error->message);
    else
        finding_add(findings, "Saved translations", VERDICT_WORKS, NULL, "%s of at most %s, in %s",
                    text_size(cache_folder_trim(&folder)).text,
                    text_size(CACHE_FOLDER_SIZE_LIMIT).text, folder.path);
    error_destroy(error);
}

static void run(finding_vector *findings)
{
    struct error *error = try_translating();
    const char *yama_remedy = refusal_yama_remedy();
    if (error)
        finding_add(findings, TOPIC, VERDICT_UNAVAILABLE, error->remedy, "%s", error->message);
    else if (yama_remedy)
        finding_add(findings, TOPIC, VERDICT_LIMITED, yama_remedy,
                    "of commands that footfall starts; Yama forbids -p");
    else
        finding_add(findings, TOPIC, VERDICT_WORKS, NULL,
                    "by translation, of commands and with -p");
    if (!error)
        check_cache(findings);
    error_destroy(error);
}

static const struct checkup translate_checkup = {30, run};
REGISTRY_ADD(checkup, translate_checkup);
