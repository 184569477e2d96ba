#include "analysis/feedback/binary_choice.h"

#include "analysis/source/own_code.h"
#include "base/file.h"
#include "recording/model/lookup.h"
#include "recording/naming/module_binary.h"
#include <string.h>
#include <unistd.h>

struct candidate {
    const struct subject *subject;
    module_id module;
    bool is_own;
    uint64_t instructions;
};

bool binary_is_module(const struct binary *binary, const struct recording *recording, module_id id)
{
    const struct binary_info *info = binary_info(binary);
    const struct module *module = &recording->modules.items[id];
    if (module->build_id)
        return strcmp(recording_string(recording, module->build_id), info->build_id) == 0;
    return module->kind == MODULE_FILE && module->file_size == info->file_size &&
           module->modified_date == info->modified_date;
}

static bool is_called(const struct recording *recording, module_id module, const char *path)
{
    return strcmp(file_base_name(lookup_module_path(recording, module)), file_base_name(path)) == 0;
}

/* A file counts as one in all recordings, by its path. */
static struct candidate find_busiest(const struct run_counts *runs, size_t count, const char *name)
{
    AUTO(map_deinit) struct map totals = {0};
    struct candidate best = {0};
    for (const struct run_counts *run = runs; run < runs + count; run++) {
        const struct recording *recording = run->subject->recording;
        AUTO(vector_deinit) u64_vector sums = {0};
        vector_resize(&sums, recording->modules.count);
        for (block_id id = 1; id < run->trace.blocks.count; id++)
            sums.items[recording->trace.blocks.items[id].module] +=
                run->trace.blocks.items[id].runs * trace_block_code(recording, id).count;
        for (module_id module = 1; module < sums.count; module++) {
            const char *path = lookup_module_path(recording, module);
            if (!sums.items[module] || recording->modules.items[module].kind == MODULE_ANONYMOUS ||
                (name && !is_called(recording, module, name)))
                continue;
            struct candidate next = {run->subject, module, own_code_has_module(recording, module),
                                     map_at(&totals, hash_bytes(path, strlen(path)))->value +=
                                     sums.items[module]};
            if (next.is_own != best.is_own ? next.is_own : next.instructions > best.instructions)
                best = next;
        }
    }
    return best;
}

static struct error *check_recorded(const struct subject *subject, const struct binary *binary)
{
    const struct recording *recording = subject->recording;
    const char *path = binary_info(binary)->path;
    bool has_namesake = false;
    for (module_id module = 1; module < recording->modules.count; module++) {
        if (binary_is_module(binary, recording, module))
            return NULL;
        has_namesake |= is_called(recording, module, path);
    }
    if (has_namesake)
        return error_remedy(
            error_create("%s is not the build that %s recorded", path, subject->name),
            "record it again, or name the recorded build with --module PATH");
    return error_remedy(
        error_create("%s did not run %s", subject->name, path),
        "name a binary with --module PATH; `footfall report --by module` lists them");
}

static struct error *open_busiest(const struct run_counts *runs, size_t count, const char *name,
                                  struct binary **binary)
{
    struct candidate best = find_busiest(runs, count, name);
    if (!best.module)
        return error_remedy(
            error_create("%s ran no code of %s", runs->subject->name, name ?: "any file"),
            "`footfall report --by module` lists what ran");
    return error_remedy(
        module_open_binary(best.subject->recording, best.subject->binaries, best.module, binary),
        "record it again, or name the recorded build with --module PATH");
}

struct error *binary_choose(const struct run_counts *runs, size_t count, const char *wanted,
                            struct binary **binary)
{
    if (wanted && (strchr(wanted, '/') || access(wanted, F_OK) == 0))
        TRY(binaries_open(runs->subject->binaries, wanted, binary));
    else
        TRY(open_busiest(runs, count, wanted, binary));
    if (!binary_has_code(*binary))
        return error_remedy(
            error_create("%s holds only debug information", binary_info(*binary)->path),
            "name the binary itself with --module PATH");
    for (size_t i = 0; i < count; i++)
        TRY(check_recorded(runs[i].subject, *binary));
    return NULL;
}
