#include "binary/source/origin.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/outline/tokens.h"
#include "binary/source/source.h"
#include "binary/symbols/go_table.h"
#include <fnmatch.h>
#include <string.h>

static bool matches_any(const char *path, const char *const *globs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(globs[i], path, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

enum binary_origin origin_of_binary(const char *path)
{
    static const char *const system[] = {"/usr/lib*",
                                         "/usr/bin",
                                         "/usr/sbin",
                                         "/lib",
                                         "/lib32",
                                         "/lib64",
                                         "/bin",
                                         "/sbin",
                                         "/usr/*-linux-*",
                                         "/usr/local/go",
                                         "*/pkg/tool/linux_*",
                                         "*/libexec/gcc",
                                         "*/*rustup/toolchains",
                                         "*/*cargo/bin",
                                         "*/build/*/build[-_]script[-_]*"};
    static const char *const installed[] = {
        "/opt/*/bin",     "/opt/*/lib*", "/usr/local", "/nix",         "/snap",
        "/root/.*",       "/home/*/.*",  "*/go/bin",   "*/go*/bin/go", "*/site-packages",
        "*/node_modules", "*conda*/lib", "*conda*/bin"};
    if (matches_any(path, system, COUNT_OF(system)))
        return ORIGIN_SYSTEM;
    return matches_any(path, installed, COUNT_OF(installed)) ? ORIGIN_INSTALLED : ORIGIN_OWN;
}

static bool is_of_go_library(const char *path, const char *go_root)
{
    static const char packages[] =
        "archive bufio bytes cmp compress container context crypto database debug embed encoding "
        "errors expvar flag fmt go hash html image index internal io iter log maps math mime net "
        "os path plugin reflect regexp runtime slices sort strconv strings structs sync syscall "
        "testing text time unicode unique vendor weak";
    return *go_root ? text_starts_with(path, go_root)
                    : word_is_among(path, strcspn(path, "/"), packages);
}

bool origin_is_own_source(const char *path, const char *go_root)
{
    static const char *const foreign[] = {
        /* C and C++ */
        "/usr/include", "/usr/lib*", "/usr/local/include", "/usr/*-linux-*", "/usr/share",
        "*/sysroot/usr/include", "*/include/c++", "*/lib*/gcc", "*/lib*/clang/*/include",
        "*-none-eabi/include", "*-unknown-elf/include", "*/newlib/libc", "*/libgcc", "*/sysdeps",
        "csu", "*/<*>", "<*>",
        /* Rust */
        "/rustc", "/rust/deps", "/usr/src/rustc-*", "*/lib/rustlib", "*/.rustup",
        "*/registry/src/*-*", "*/.cargo/registry", "*/git/checkouts", "*/vendor/*.rs",
        "*/build/*-*/out/*.rs",
        /* Go */
        "/usr/local/go", "*/go/pkg/mod", "*@v[0-9]*/*.go", "*/vendor/*.go", "*_testmain.go",
        "*_cgo_*", "*.cgo[12].*", "*/cgo-*-prolog"};
    return *path && !matches_any(path, foreign, COUNT_OF(foreign)) &&
           !(go_root && is_of_go_library(path, go_root));
}

char *origin_go_root(struct binary *binary)
{
    struct go_table *table = go_table_of(binary);
    struct symbol symbol;
    for (size_t i = 0; table && go_table_function(table, i, &symbol); i++) {
        struct source_place place;
        if (strcmp(symbol.name, "runtime.main") != 0 ||
            !binary_source_at(binary, symbol.address, &place) || !place.frames[0].file)
            continue;
        const char *path = place.frames[0].file->path;
        if (text_ends_with(path, "runtime/proc.go"))
            return memory_copy(path, strlen(path) - strlen("runtime/proc.go"));
    }
    return NULL;
}
