#include "binary/dwarf/containers.h"

#include "base/memory.h"
#include "binary/dwarf/entries.h"
#include <dwarf.h>

struct container_table {
    VECTOR(struct container) containers; /* by rising offset */
};

/* A class without a name: in C++ nearly always a lambda's. */
struct unnamed {
    uint32_t index, parent;
    uint64_t place; /* its line and column */
};

typedef VECTOR(struct unnamed) unnamed_vector;

void container_table_destroy(struct container_table *table)
{
    if (table)
        vector_deinit(&table->containers);
    free(table);
}

static bool is_class(uint16_t tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static int compare_unnamed(const void *first, const void *second)
{
    const struct unnamed *a = first, *b = second;
    return COMPARE(a->parent, b->parent) ?: COMPARE(a->place, b->place) ?: COMPARE(a->index, b->index);
}

/* In the order of the source, which outlasts edits elsewhere and any order of the entries. */
static void number_unnamed(struct container_table *table, unnamed_vector *all)
{
    vector_sort(all, compare_unnamed);
    uint32_t ordinal = 0;
    vector_for_each(one, all) {
        ordinal = ordinal && one[-1].parent == one->parent ? ordinal + 1 : 1;
        table->containers.items[one->index].ordinal = ordinal;
    }
}

/* Steps over a class's entry. */
static void note_if_unnamed(struct dwarf_unit *unit, struct cursor *cursor,
                            const struct abbreviation *kind, struct unnamed class,
                            unnamed_vector *all)
{
    struct entry entry;
    entry_read(unit, cursor, kind, &entry);
    class.place = map_key((uint32_t)entry.values[ATTRIBUTE_DECLARED_LINE].number,
                          (uint32_t)entry.values[ATTRIBUTE_DECLARED_COLUMN].number);
    if (!entry.values[ATTRIBUTE_NAME].form)
        vector_push(all, class);
}

static void close_container(struct container_table *table, uint32_t number, uint64_t end)
{
    struct container *container = &table->containers.items[number - 1];
    container->end = end;
    /* Most functions hold no class, and so no other function. */
    if (container->tag == DW_TAG_subprogram && number == table->containers.count)
        table->containers.count--;
}

static void read_containers(struct dwarf_unit *unit, struct container_table *table)
{
    AUTO(vector_deinit) u32_vector enclosing = {0};
    AUTO(vector_deinit) unnamed_vector unnamed = {0};
    uint32_t current = 0;
    struct cursor cursor = entry_cursor(unit, unit->root_offset);
    while (cursor_remaining(&cursor)) {
        uint64_t offset = unit->end - cursor_remaining(&cursor);
        const struct abbreviation *kind = entry_begin(unit, &cursor);
        if (!kind) {
            uint32_t outer = enclosing.count ? enclosing.items[--enclosing.count] : 0;
            if (outer != current)
                close_container(table, current, offset);
            current = outer;
            continue;
        }
        uint32_t index = (uint32_t)table->containers.count;
        if (kind->has_children && is_class(kind->tag))
            note_if_unnamed(unit, &cursor, kind, (struct unnamed){index, current}, &unnamed);
        else
            entry_skip(unit, &cursor, kind);
        if (!kind->has_children)
            continue;
        vector_push(&enclosing, current);
        if (is_class(kind->tag) || kind->tag == DW_TAG_namespace ||
            kind->tag == DW_TAG_subprogram) {
            vector_push(&table->containers,
                        (struct container){offset, unit->end, current, .tag = kind->tag});
            current = index + 1;
        }
    }
    number_unnamed(table, &unnamed);
}

const struct container *container_around(struct dwarf_unit *unit, uint64_t offset)
{
    if (!unit->containers) {
        unit->containers = MEMORY_NEW(struct container_table);
        read_containers(unit, unit->containers);
    }
    const struct container *containers = unit->containers->containers.items;
    size_t number = COUNT_AT_OR_BELOW(&unit->containers->containers, offset, offset - 1);
    while (number && containers[number - 1].end <= offset)
        number = containers[number - 1].parent;
    return number ? &containers[number - 1] : NULL;
}
