/* Chooses where a module's names come from. */
#include "recording/naming/namer.h"

#include "binary/jit/jit.h"
#include "binary/kernel/kernel.h"
#include "binary/symbols/symbols.h"
#include "recording/naming/module_binary.h"
#include <string.h>
#include <sys/utsname.h>

/* The kernel is moved at boot by a multiple of this. */
#define KERNEL_ALIGNMENT (UINT64_C(2) << 20)

static const struct module *module_row(const struct namer *namer)
{
    return &namer->recording->modules.items[namer->module];
}

static bool is_from_this_boot(const struct recording *recording)
{
    AUTO_FREE char *boot_id = kernel_boot_id();
    return boot_id && !strcmp(boot_id, recording_string(recording, recording->info.boot_id));
}

/* Sets the shift, given where a copy of the recorded kernel has its first instruction. */
static bool find_kernel_shift(struct namer *namer, uint64_t text)
{
    uint64_t best = UINT64_MAX;
    vector_for_each(mapping, &namer->recording->mappings) {
        uint64_t shift = text - (mapping->start - mapping->bias), distance = MIN(shift, -shift);
        if (mapping->module == namer->module && mapping->start != KERNEL_HALF &&
            shift % KERNEL_ALIGNMENT == 0 && distance < best) {
            namer->shift = shift;
            best = distance;
        }
    }
    return text && best != UINT64_MAX;
}

static bool open_running_kernel(struct namer *namer)
{
    if (!is_from_this_boot(namer->recording)) {
        AUTO_FREE char *build_id = kernel_build_id(NULL);
        if (!build_id ||
            strcmp(build_id, recording_string(namer->recording, module_row(namer)->build_id)) !=
                0 ||
            !find_kernel_shift(namer, kernel_text_address()))
            return false;
        /* Modules and BPF programs lie elsewhere at each boot. */
        struct address_range text = kernel_symbols_text(binaries_kernel(namer->binaries));
        namer->shifted = (struct address_range){text.start - namer->shift, text.end - namer->shift};
    }
    namer->kernel = binaries_kernel(namer->binaries);
    return kernel_symbols_exist(namer->kernel);
}

static bool open_kernel_image(struct namer *namer)
{
    struct binary *image = NULL;
    struct symbol text;
    namer->shifted = (struct address_range){0, UINT64_MAX};
    if (!module_row(namer)->build_id ||
        error_discard(module_open_binary(namer->recording, namer->binaries, namer->module, &image)))
        return false;
    if ((binary_find_symbol(image, "_stext", &text) && find_kernel_shift(namer, text.address)) ||
        (binary_find_symbol(image, "_text", &text) && find_kernel_shift(namer, text.address)))
        namer->binary = image;
    return namer->binary;
}

/* An image has lines but is slow to read, so it comes first only where the user gave files. */
static struct error *open_kernel(struct namer *namer)
{
    const struct binaries_options *options = binaries_options(namer->binaries);
    bool files_given = options->symbol_directories.count || options->images.count;
    if ((files_given && open_kernel_image(namer)) || open_running_kernel(namer))
        return NULL;
    bool hidden = namer->kernel;
    namer->kernel = NULL;
    if (!files_given && !hidden && open_kernel_image(namer))
        return NULL;
    if (hidden)
        return error_remedy(error_create("/proc/kallsyms hides its addresses from this user"),
                            "run as root, or set kernel.kptr_restrict=0");
    return error_remedy(error_create(module_row(namer)->build_id
                                         ? "the running kernel is not the one that was recorded"
                                         : "the file does not tell which kernel was recorded"),
                        "give the folder of its vmlinux with --symbols");
}

/* Another tool's file has no boot id, so the host's name has to do. */
static bool shares_our_tmp(const struct recording *recording)
{
    struct utsname host;
    if (recording->info.boot_id)
        return is_from_this_boot(recording);
    return uname(&host) == 0 &&
           strcmp(host.nodename, recording_string(recording, recording->info.host)) == 0;
}

static struct error *open_jit(struct namer *namer)
{
    struct jit_registry *registry = binaries_jits(namer->binaries);
    uint64_t key = module_jit_key(namer->recording, namer->module);
    uint32_t pid = (uint32_t)module_row(namer)->file_size;
    struct jit *jit = jit_registry_find(registry, key);
    if (!jit) {
        jit = jit_registry_add(registry, key);
        vector_for_each(folder, &binaries_options(namer->binaries)->symbol_directories)
            jit_read_folder(jit, *folder, pid, true);
        if (!jit_read_until(jit, 0)->entries.count && shares_our_tmp(namer->recording))
            jit_read_folder(jit, "/tmp", pid, false);
    }
    namer->jit = jit_read_until(jit, UINT64_MAX);
    if (namer->jit->full)
        recording_add_note(namer->recording,
                           "a JIT named more code than footfall keeps; the rest has no names");
    if (namer->jit->entries.count)
        return NULL;
    return error_remedy(error_create("no perf-PID.map or jitdump file was found"),
                        "run node with --perf-basic-prof, or java with "
                        "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
}

void namer_prefetch_kernel(const struct recording *recording, struct binaries *binaries)
{
    if (is_from_this_boot(recording))
        binaries_prefetch_kernel(binaries);
}

struct error *namer_open(struct namer *namer)
{
    const struct module *module = module_row(namer);
    if (!(module->flags & MODULE_FILE_OFFSETS) || module->kind != MODULE_FILE)
        namer->shifted.end = UINT64_MAX;
    if (module->kind == MODULE_KERNEL)
        return open_kernel(namer);
    if (module->kind == MODULE_ANONYMOUS)
        return open_jit(namer);
    return module_open_binary(namer->recording, namer->binaries, namer->module, &namer->binary);
}

void namer_deinit(struct namer *namer)
{
    for (char *text = NULL; namer->binary && (text = binary_take_warning(namer->binary));
         free(text))
        recording_add_note(namer->recording, "%s", text);
    map_deinit(&namer->ids);
}
