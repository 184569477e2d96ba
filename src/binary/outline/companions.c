#include "binary/outline/companions.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/source/source_file.h"
#include <dirent.h>
#include <string.h>

#ifdef __aarch64__
#define GO_ARCH "arm64"
#else
#define GO_ARCH "amd64"
#endif

static char *folder_of(const char *path)
{
    return memory_copy(path, (size_t)(file_base_name(path) - path));
}

static bool add_if_there(struct outline *outline, const char *folder, uint32_t line,
                         const char *stem, const char *ending)
{
    AUTO_FREE char *path = string_format("%s%s%s", folder, stem, ending);
    if (access(path, R_OK) < 0)
        return false;
    vector_push(
        &outline->companions,
        (struct outline_companion){packed_add_name(&outline->names, path + strlen(folder)), line});
    return true;
}

/* `prefix` leads from the file's folder to its modules. */
static void add_modules(const char *folder, const char *prefix, const struct tokens *tokens,
                        struct outline *outline)
{
    size_t count = tokens->code.count;
    for (size_t index = 0; (index = tokens_find(tokens, index, count, "mod")) < count; index++) {
        if (!tokens_match(tokens, index + 2, ";"))
            continue;
        const struct token *name = &tokens->code.items[index + 1];
        AUTO_FREE char *stem = string_format("%s%.*s", prefix, (int)name->length, name->text);
        if (!add_if_there(outline, folder, name->line, stem, ".rs"))
            add_if_there(outline, folder, name->line, stem, "/mod.rs");
    }
}

void companions_of_rust(const char *path, const struct tokens *tokens, struct outline *outline)
{
    AUTO_FREE char *folder = folder_of(path);
    const char *name = file_base_name(path);
    bool owns_folder = word_is_among(name, strlen(name), "lib.rs main.rs mod.rs");
    AUTO_FREE char *prefix = string_format("%.*s/", (int)(strlen(name) - strlen(".rs")), name);
    add_modules(folder, owns_folder ? "" : prefix, tokens, outline);
    /* A crate's root may hold nothing but declarations. Cargo keeps it here. */
    const char *source_folder = NULL;
    for (const char *next = folder; (next = strstr(next, "/src/")); next++)
        source_folder = next + strlen("/src/");
    AUTO(buffer_deinit) struct buffer up = {0};
    for (const char *next = source_folder; next && (next = strchr(next, '/')); next++)
        buffer_append_string(&up, "../");
    if (source_folder)
        add_if_there(outline, folder, 0, buffer_string(&up), "lib.rs");
}

static bool tag_is_set(const char *tag, size_t length)
{
    return word_is_among(tag, length, "linux unix gc cgo " GO_ARCH) ||
           text_starts_with(tag, "go1.");
}

/* The expression of a //go:build line, up to the bracket that closes it. */
static bool evaluate(const char **text)
{
    bool any = false, all = true, negated = false;
    while (**text && !strchr(")\r\n", **text)) {
        size_t length = strcspn(*text, " \t!&|()\r\n");
        char sign = length ? '\0' : *(*text)++;
        if (length || sign == '(') {
            all &= (length ? tag_is_set(*text, length) : evaluate(text)) != negated;
            *text += length ? length : **text == ')';
            negated = false;
        } else if (sign == '|' && **text == '|') {
            any |= all;
            all = true;
        }
        negated ^= sign == '!';
    }
    return any || all;
}

/* name_windows.go, name_arm.go, name_linux_arm.go */
static bool name_rules_out(const char *name)
{
    static const char platforms[] =
        "test aix android darwin dragonfly freebsd hurd illumos ios js nacl netbsd openbsd plan9 "
        "solaris wasip1 windows zos 386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 "
        "ppc64le riscv64 s390x sparc64 wasm";
    const char *end = strchr(name, '.');
    for (const char *mark; (mark = memrchr(name, '_', (size_t)(end - name))); end = mark) {
        size_t length = (size_t)(end - mark - 1);
        if (!word_is_among(mark + 1, length, GO_ARCH))
            return word_is_among(mark + 1, length, platforms);
    }
    return false;
}

bool go_file_is_built(const char *path)
{
    enum {
        CONSTRAINT_LIMIT = 1024 /* bytes, which also bounds the nesting of brackets */
    };
    const char *name = file_base_name(path);
    if (!text_ends_with(name, ".go") || strchr("._", *name) || name_rules_out(name))
        return false;
    AUTO(source_contents_deinit) struct source_contents contents = {0};
    if (error_discard(source_file_read(path, &contents)))
        return false;
    char *text = buffer_string(&contents.text);
    char *package = text_starts_with(text, "package ") ? text : strstr(text, "\npackage ");
    if (package)
        *package = '\0';
    const char *constraint = strstr(text, "//go:build ");
    if (!constraint)
        return !strstr(text, "// +build ");
    constraint += strlen("//go:build ");
    return strcspn(constraint, "\r\n") <= CONSTRAINT_LIMIT && evaluate(&constraint);
}

void companions_of_go(const char *path, struct outline *outline)
{
    AUTO_FREE char *folder = folder_of(path);
    struct dirent **entries = NULL;
    int count = scandir(*folder ? folder : ".", &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *other = string_format("%s%s", folder, entries[i]->d_name);
        if (go_file_is_built(other))
            add_if_there(outline, folder, 0, entries[i]->d_name, "");
        free(entries[i]);
    }
    free(entries);
}
