/* What `doctor` says about tracing inside QEMU. A GDB stub needs nothing of this machine. */
#include "capture/checkup.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/remote/qemu/emulator.h"
#include "capture/remote/qemu/plugin_path.h"
#include "capture/remote/qemu/release.h"

#include <gelf.h>
#include <string.h>

#define TOPIC "Tracing in QEMU"

enum qemu_support {
    QEMU_MISSING,
    QEMU_WITHOUT_PLUGINS,
    QEMU_WITH_PLUGINS,
    QEMU_TOO_NEW
};

/* A QEMU that loads plugins exports their interface. */
static bool exports_plugin_interface(int descriptor)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    bool found = elf_kind(elf) != ELF_K_ELF; /* a script stands for a QEMU somewhere else */
    GElf_Shdr header;
    GElf_Sym symbol;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        for (int i = 0; !found && gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
            found = text_starts_with(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "",
                                     "qemu_plugin_");
    }
    elf_end(elf);
    return found;
}

static bool is_too_new(int descriptor)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    size_t size = 0;
    const char *bytes = elf_kind(elf) == ELF_K_ELF ? elf_rawfile(elf, &size) : NULL;
    int release = bytes ? qemu_release_in(bytes, size) : 0;
    elf_end(elf);
    return release >= QEMU_FIRST_UNKNOWN;
}

static enum qemu_support support_of(const char *program)
{
    AUTO_FREE char *folders = string_copy(getenv("PATH") ?: "/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = string_format("%s/%s", folder, program);
        AUTO_CLOSE int descriptor = file_open_regular(path);
        if (descriptor < 0)
            continue;
        if (!exports_plugin_interface(descriptor))
            return QEMU_WITHOUT_PLUGINS;
        return is_too_new(descriptor) ? QEMU_TOO_NEW : QEMU_WITH_PLUGINS;
    }
    return QEMU_MISSING;
}

/* Lists the QEMUs that are in that state, as in qemu-{arm,i386}. */
static void list_cpus(const char *prefix, const enum qemu_support supports[ISA_COUNT],
                      enum qemu_support wanted, struct buffer *list)
{
    size_t start = list->size;
    for (unsigned isa = 0; isa < ISA_COUNT; isa++) {
        const char *cpu = emulator_cpu_name(isa);
        if (supports[isa] != wanted)
            continue;
        if (list->size == start)
            buffer_printf(list, "%s%s{%s", start ? " and " : "", prefix, cpu);
        else
            buffer_printf(list, ",%s", cpu);
    }
    if (list->size != start)
        buffer_append_byte(list, '}');
}

static void check(finding_vector *findings)
{
    AUTO_FREE char *plugin = NULL;
    struct error *error = plugin_path_find(&plugin);
    if (error) {
        finding_add(findings, TOPIC, VERDICT_UNAVAILABLE, error->remedy, "%s", error->message);
        error_destroy(error);
        return;
    }
    AUTO(buffer_deinit) struct buffer able = {0};
    AUTO(buffer_deinit) struct buffer unable = {0};
    AUTO(buffer_deinit) struct buffer unknown = {0};
    const char *const prefixes[] = {"qemu-system-", "qemu-"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        enum qemu_support supports[ISA_COUNT];
        for (unsigned isa = 0; isa < ISA_COUNT; isa++) {
            const char *cpu = emulator_cpu_name(isa);
            AUTO_FREE char *program = string_format("%s%s", prefixes[i], cpu ?: "");
            supports[isa] = cpu ? support_of(program) : QEMU_MISSING;
        }
        list_cpus(prefixes[i], supports, QEMU_WITH_PLUGINS, &able);
        list_cpus(prefixes[i], supports, QEMU_WITHOUT_PLUGINS, &unable);
        list_cpus(prefixes[i], supports, QEMU_TOO_NEW, &unknown);
    }
    if (unknown.size)
        finding_add(findings, TOPIC, VERDICT_LIMITED,
                    "if one does, trace through its GDB stub, with --trace --remote",
                    "%s: newer than footfall knows, and may refuse its plugin",
                    buffer_string(&unknown));
    if (unable.size)
        finding_add(findings, TOPIC, able.size ? VERDICT_LIMITED : VERDICT_UNAVAILABLE,
                    "trace these through their GDB stub, with --trace --remote",
                    "%s: built without plugins", buffer_string(&unable));
    else if (able.size)
        finding_add(findings, TOPIC, VERDICT_WORKS, NULL, "%s", buffer_string(&able));
    else if (!unknown.size)
        finding_add(findings, TOPIC, VERDICT_UNAVAILABLE,
                    "install qemu-system-arm, qemu-system-x86, qemu-system-misc or qemu-user; "
                    "--remote needs none of them",
                    "no QEMU is on PATH");
}

static const struct checkup qemu_checkup = {40, check};
REGISTRY_ADD(checkup, qemu_checkup);
