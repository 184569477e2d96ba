#include "binary/dwarf/functions.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/dwarf/containers.h"
#include "binary/dwarf/entries.h"
#include "binary/dwarf/lines.h"
#include "binary/symbols/demangle.h"
#include <dwarf.h>
#include <string.h>

enum {
    REFERENCE_LIMIT = 16, /* an inlined copy, its abstract function, its declaration: 3 */
    NESTING_LIMIT = 32    /* containers further out are left out of a name */
};

struct facts {
    const char *name, *linkage_name;
    const struct source_file *file;
    uint32_t line;
    bool is_external;
    struct dwarf_unit *unit; /* with `offset`, the declaration: the last in the chain of origins */
    uint64_t offset;
};

static bool follow_origin(struct entry *entry, uint64_t *offset)
{
    struct dwarf_unit *unit = form_reference(entry->unit, entry->values[ATTRIBUTE_ORIGIN], offset);
    return unit && entry_read_at(unit, *offset, entry);
}

/* Takes each fact from the first entry that has it, along the chain of origins. */
static struct facts facts_at(struct dwarf_unit *unit, uint64_t offset)
{
    struct facts facts = {.unit = unit, .offset = offset};
    struct entry entry;
    bool found = entry_read_at(unit, offset, &entry);
    for (int i = 0; found && i < REFERENCE_LIMIT; i++, found = follow_origin(&entry, &offset)) {
        const struct form_value *values = entry.values;
        if (!facts.linkage_name)
            facts.linkage_name = form_string(entry.unit, values[ATTRIBUTE_LINKAGE_NAME]);
        if (!facts.name)
            facts.name = form_string(entry.unit, values[ATTRIBUTE_NAME]);
        if (!facts.file && values[ATTRIBUTE_DECLARED_FILE].form)
            facts.file = lines_file(entry.unit, values[ATTRIBUTE_DECLARED_FILE].number);
        if (!facts.line)
            facts.line = (uint32_t)values[ATTRIBUTE_DECLARED_LINE].number;
        facts.is_external |= values[ATTRIBUTE_EXTERNAL].form != 0;
        facts.unit = entry.unit;
        facts.offset = offset;
    }
    return facts;
}

/* The units that dwz makes name no language. */
static bool has_nested_names(const struct dwarf_unit *unit)
{
    uint64_t language = unit->language;
    return !language || language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == DW_LANG_Rust;
}

/* Spelled as the demangler would. `inner` is the rest of the name. */
static char *name_of_container(const struct container *container, const struct facts *facts,
                               const char *inner)
{
    if (facts->linkage_name && container->tag == DW_TAG_subprogram)
        return demangle_without_parameters(facts->linkage_name);
    if (facts->name)
        return string_copy(facts->name);
    if (container->tag == DW_TAG_namespace)
        return string_copy("(anonymous namespace)");
    bool is_lambda = text_starts_with(inner, "operator") || text_starts_with(inner, "_FUN") ||
                     text_starts_with(inner + (*inner == '~'), "<lambda");
    return string_format("{%s#%u}", is_lambda ? "lambda" : "unnamed type", container->ordinal);
}

/* GCC gives no linkage name to a function that other files cannot call, so `run` has to be made
 * into `(anonymous namespace)::Parser::run`. It gives a lambda's place only to its class. */
static char *qualify(struct facts *function)
{
    char *name = string_copy(function->name);
    struct facts outer = *function;
    for (int i = 0; i < NESTING_LIMIT; i++) {
        const struct container *container = container_around(outer.unit, outer.offset);
        if (!container)
            break;
        outer = facts_at(outer.unit, container->offset);
        if (!function->line) {
            function->file = outer.file;
            function->line = outer.line;
        }
        AUTO_FREE char *inner = name;
        AUTO_FREE char *prefix = name_of_container(container, &outer, inner);
        name = string_format("%s::%s", prefix, inner);
        if (outer.linkage_name && container->tag == DW_TAG_subprogram)
            break;
    }
    return name;
}

/* Rust's older mangling tells closures, and the instances of a generic function, apart only by a
 * hash. The plain name has the closure's number and the type arguments. */
static char *spell_out_instance(const struct facts *function)
{
    AUTO_FREE char *path = demangle(function->linkage_name);
    const char *last = strrchr(path, ':');
    if (!last || text_ends_with(path, ">"))
        return TAKE(path);
    return string_format("%.*s%s", (int)(last + 1 - path), path, function->name);
}

/* One allocation, with its source name after it. */
static struct source_function *describe(struct dwarf_unit *unit, uint64_t offset)
{
    struct facts facts = facts_at(unit, offset);
    AUTO_FREE char *source_name = NULL;
    if (facts.name && !facts.linkage_name && has_nested_names(facts.unit))
        source_name = qualify(&facts);
    else if (facts.name && facts.linkage_name && demangle_rust_hash(facts.linkage_name))
        source_name = spell_out_instance(&facts);
    size_t size = source_name ? strlen(source_name) + 1 : 0;
    struct source_function *function = memory_allocate(1, sizeof(*function) + size);
    *function = (struct source_function){
        .name = facts.linkage_name ?: facts.name ?: "",
        .file = facts.file,
        .line = facts.line,
        .source_name = source_name ? memcpy(function + 1, source_name, size) : NULL,
        .is_local = !facts.is_external || (source_name && strpbrk(source_name, ":<")),
    };
    return function;
}

const struct source_function *dwarf_function_at(struct dwarf_unit *unit, uint64_t offset)
{
    static const struct source_function unknown = {.name = ""};
    struct entry entry;
    if (!entry_read_at(unit, offset, &entry))
        return &unknown;
    const struct form_value *values = entry.values;
    if (values[ATTRIBUTE_ORIGIN].form && !values[ATTRIBUTE_LINKAGE_NAME].form &&
        !values[ATTRIBUTE_NAME].form && !values[ATTRIBUTE_DECLARED_LINE].form &&
        !values[ATTRIBUTE_DECLARED_FILE].form && !follow_origin(&entry, &offset))
        return &unknown;
    uintptr_t key = (uintptr_t)entry.unit->file->sections[DWARF_INFO].bytes + offset;
    struct map_entry *known = map_at(&unit->file->dwarf->functions, key);
    if (!known->pointer)
        known->pointer = describe(entry.unit, offset);
    return known->pointer;
}
