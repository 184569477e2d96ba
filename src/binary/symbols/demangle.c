#include "binary/symbols/demangle.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* Back references let a short name expand without end. Past this it stays mangled. */
enum {
    DEMANGLED_LIMIT = 1 << 16
};

struct demangled {
    struct buffer text;
    jmp_buf too_long;
};

static void append_piece(const char *piece, size_t size, void *opaque)
{
    struct demangled *output = opaque;
    if (output->text.size + size > DEMANGLED_LIMIT)
        longjmp(output->too_long, 1);
    buffer_append(&output->text, piece, size);
}

static bool try_schemes(const char *name, int options, struct demangled *output)
{
    if (setjmp(output->too_long))
        return false;
    /* Rust's older scheme is also valid C++, so it goes first. */
    if (rust_demangle_callback(name, options, append_piece, output))
        return true;
    output->text.size = 0;
    return cplus_demangle_v3_callback(name, options, append_piece, output);
}

/* The length of a name without @plt or a version such as @@GLIBC_2.2.5. */
static size_t bare_length(const char *name)
{
    size_t length = strcspn(name, "@");
    return length && !strpbrk(name + length, " /()") ? length : strlen(name);
}

static char *demangle_with(const char *name, int options)
{
    AUTO_FREE char *bare = memory_copy(name, bare_length(name));
    struct demangled output = {0};
    bool mangled = text_starts_with(bare, "_Z") || text_starts_with(bare, "_R");
    if (!mangled || !try_schemes(bare, options, &output)) {
        output.text.size = 0;
        buffer_append_string(&output.text, bare);
    }
    if (text_ends_with(name + strlen(bare), "@plt"))
        buffer_append_string(&output.text, "@plt");
    return buffer_take_string(&output.text);
}

char *demangle(const char *name)
{
    return demangle_with(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
}

char *demangle_without_parameters(const char *name)
{
    return demangle_with(name, DMGL_NO_OPTS);
}

uint64_t demangle_rust_hash(const char *name)
{
    enum {
        DIGITS = 16
    };
    for (const char *at = name; text_starts_with(name, "_ZN") && (at = strstr(at, "17h"));) {
        at += strlen("17h");
        if (strspn(at, "0123456789abcdef") == DIGITS && at[DIGITS] == 'E') {
            AUTO_FREE char *digits = memory_copy(at, DIGITS);
            return strtoull(digits, NULL, 16);
        }
    }
    return 0;
}

static bool cut_ending(const char *name, size_t *length, const char *ending)
{
    size_t size = strlen(ending);
    bool found = *length > size && memcmp(name + *length - size, ending, size) == 0;
    *length -= found ? size : 0;
    return found;
}

/* ".part.0" in C, and " [clone .part.0]" in C++. */
static bool cut_suffix(const char *name, struct name_stem *stem)
{
    static const struct {
        const char *word;
        enum function_copy copy;
    } suffixes[] = {{".cold", COPY_COLD},
                    {".part", COPY_PART},
                    {".constprop", COPY_SPECIALIZED},
                    {".isra", COPY_SPECIALIZED},
                    {".specialized", COPY_SPECIALIZED},
                    {".localalias", COPY_ORIGINAL},
                    {".lto_priv", COPY_ORIGINAL},
                    {".llvm", COPY_ORIGINAL},
                    {".__uniq", COPY_ORIGINAL}};
    size_t length = stem->length;
    bool bracketed = cut_ending(name, &length, "]");
    size_t end = length;
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    bool numbered = length < end;
    if (numbered && !cut_ending(name, &length, "."))
        return false;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (!cut_ending(name, &length, suffixes[i].word))
            continue;
        if ((bracketed && !cut_ending(name, &length, " [clone ")) ||
            (!numbered && suffixes[i].copy == COPY_PART))
            return false;
        *stem = (struct name_stem){length, MAX(stem->copy, suffixes[i].copy)};
        return true;
    }
    return false;
}

struct name_stem demangle_stem(const char *name)
{
    struct name_stem stem = {strlen(name), COPY_ORIGINAL};
    while (cut_suffix(name, &stem))
        continue;
    return stem;
}
