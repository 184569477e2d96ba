/*
 * LLVM's sample profile, in its text form.
 *
 *     parse:5200:10            bytes of code that ran in it, and how often it was entered
 *      2.1: 90 next:90         2 lines below its declaration, discriminator 1: runs, and calls
 *      4: skip:800             an inlined call, whose lines follow one space deeper
 */
#include "base/text.h"
#include "binary/symbols/symbols.h"
#include "formats/feedback/request.h"
#include "formats/feedback/sample_profile.h"
#include <inttypes.h>
#include <string.h>

static bool is_from_other_compiler(struct binary *binary)
{
    struct section names;
    return binary_section(binary, ".comment", &names) &&
           !memmem(names.bytes, names.size, "clang", strlen("clang")) &&
           !memmem(names.bytes, names.size, "rustc", strlen("rustc"));
}

static struct error *check_binary(struct binary *binary, const struct sample_profile *profile,
                                  struct progress *progress)
{
    const char *path = binary_info(binary)->path;
    struct section section;
    struct symbol symbol;
    if (!profile->has_declarations)
        return error_remedy(
            error_create("%s lacks the debug information that clang's profile needs", path),
            "compile it with -g -fdebug-info-for-profiling, and do not strip it");
    if (binary_section(binary, ".pseudo_probe", &section) ||
        binary_find_symbol(binary, "__llvm_fs_discriminator__", &symbol))
        return error_remedy(
            error_create("%s was compiled for another kind of sample profile", path),
            "compile it without -fpseudo-probe-for-profiling and -enable-fs-discriminator");
    if (is_from_other_compiler(binary))
        progress_notice(progress,
                        "%s is not from clang, so the profile will fit badly: build it with clang "
                        "-g -fdebug-info-for-profiling",
                        path);
    else if (!profile->has_discriminators)
        progress_notice(progress,
                        "%s has no discriminators, so branches within a line look alike: compile "
                        "it with -fdebug-info-for-profiling",
                        path);
    return NULL;
}

static void put_count(FILE *output, const char *name, uint64_t count)
{
    text_print_visible(output, name);
    fprintf(output, "%s%" PRIu64, *name ? ":" : "", count);
}

/* It recurses as deep as calls are inlined, which SOURCE_DEPTH_LIMIT bounds. */
static void put_children(FILE *output, const struct sample_profile *profile,
                         const struct sample_node *parent, int depth)
{
    vector_for_each(id, &parent->children) {
        const struct sample_node *node = &profile->nodes.items[*id];
        if (depth) {
            fprintf(output, "%*s%" PRIu32, depth, "", node->line_offset);
            if (node->discriminator)
                fprintf(output, ".%" PRIu32, node->discriminator);
            fputs(": ", output);
        }
        put_count(output, node->name, node->count);
        if (!depth)
            fprintf(output, ":%" PRIu64, node->entries);
        vector_for_each(call, &node->calls) {
            putc(' ', output);
            put_count(output, call->callee, call->count);
        }
        putc('\n', output);
        put_children(output, profile, node, depth + 1);
    }
}

static struct error *write_llvm(const struct export_request *request)
{
    AUTO(code_counts_deinit) struct code_counts counts = {0};
    TRY(code_counts_of_request(request, &counts));
    AUTO(sample_profile_deinit) struct sample_profile profile;
    sample_profile_build(&counts, &profile);
    TRY(check_binary(counts.binary, &profile, request->subject->progress));
    put_children(request->output, &profile, profile.nodes.items, 0);
    return NULL;
}

static const struct exporter llvm_exporter = {
    .name = "llvm",
    .description = "line counts for clang -fprofile-sample-use",
    .merges_traces = true,
    .takes_module = true,
    .write = write_llvm,
};

REGISTRY_ADD(exporter, llvm_exporter);
