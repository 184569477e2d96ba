#include "binary/dwarf/signatures.h"

#include "base/buffer.h"
#include "binary/dwarf/ranges.h"
#include "binary/dwarf/split_units.h"
#include "binary/dwarf/unit_index.h"
#include <dwarf.h>
#include <inttypes.h>
#include <string.h>

enum {
    REFERENCE_LIMIT = 16,  /* in a chain of origins or of typedefs */
    PARAMETER_LIMIT = 256, /* further ones are not read */
    MEMBER_LIMIT = 1024,   /* of one parameter's structure, with those of its members */
    WORD = 8,
};

struct node {
    struct entry entry;
    uint16_t tag;
    struct cursor children; /* empty if it has none */
};

static bool read_node(struct dwarf_unit *unit, struct cursor *cursor, struct node *node)
{
    const struct abbreviation *kind = cursor_remaining(cursor) ? entry_begin(unit, cursor) : NULL;
    if (!kind)
        return false;
    entry_read(unit, cursor, kind, &node->entry);
    node->tag = kind->tag;
    node->children = kind->has_children ? *cursor : cursor_over(NULL, 0);
    return !cursor->failed;
}

/* Uses up the parent's `children`. */
static bool next_child(struct node *parent, struct node *child)
{
    struct cursor *cursor = &parent->children;
    if (!read_node(parent->entry.unit, cursor, child))
        return false;
    for (size_t depth = child->children.next != NULL; depth && cursor_remaining(cursor);) {
        const struct abbreviation *kind = entry_begin(parent->entry.unit, cursor);
        if (kind)
            entry_skip(parent->entry.unit, cursor, kind);
        depth = kind ? depth + kind->has_children : depth - 1;
    }
    return true;
}

static bool has(const struct node *node, enum attribute attribute)
{
    return node->entry.values[attribute].form;
}

static uint64_t number_of(const struct node *node, enum attribute attribute)
{
    return has(node, attribute) ? node->entry.values[attribute].number : 0;
}

static const char *name_of(const struct node *node)
{
    return form_string(node->entry.unit, node->entry.values[ATTRIBUTE_NAME]);
}

/* Replaces a node with the one that its attribute refers to. */
static bool follow(struct node *node, enum attribute attribute)
{
    uint64_t offset;
    struct dwarf_unit *unit =
        form_reference(node->entry.unit, node->entry.values[attribute], &offset);
    if (!unit)
        return false;
    struct cursor cursor = entry_cursor(unit, offset);
    return read_node(unit, &cursor, node);
}

static bool is_alias(uint16_t tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* Replaces a node with its type, through typedefs and qualifiers. */
static bool follow_type(struct node *node)
{
    for (int i = 0; i < REFERENCE_LIMIT && follow(node, ATTRIBUTE_TYPE); i++)
        if (!is_alias(node->tag))
            return true;
    return false;
}

static enum type_class class_of_encoding(uint64_t encoding, const char *name)
{
    switch (encoding) {
    case DW_ATE_signed_char:
    case DW_ATE_unsigned_char:
        if (name && !strcmp(name, "char"))
            return TYPE_CHARACTER;
        return encoding == DW_ATE_signed_char ? TYPE_SIGNED : TYPE_UNSIGNED;
    case DW_ATE_signed:
        return TYPE_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_UTF:
        return TYPE_UNSIGNED;
    case DW_ATE_boolean:
        return TYPE_BOOLEAN;
    case DW_ATE_float:
        return TYPE_FLOAT;
    default:
        return TYPE_OTHER;
    }
}

static enum type_class class_of(const struct node *type)
{
    switch (type->tag) {
    case DW_TAG_base_type:
        return number_of(type, ATTRIBUTE_SIZE) - 1 < WORD
                   ? class_of_encoding(number_of(type, ATTRIBUTE_ENCODING), name_of(type))
                   : TYPE_OTHER;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return TYPE_POINTER;
    case DW_TAG_enumeration_type:
        return number_of(type, ATTRIBUTE_SIZE) - 1 < WORD ? TYPE_ENUMERATION : TYPE_OTHER;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return number_of(type, ATTRIBUTE_SIZE) ? TYPE_STRUCTURE : TYPE_OTHER;
    default:
        return TYPE_OTHER;
    }
}

/* Notes what lies in each word of a structure. False unless it is plain. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool sort_members(struct node structure, uint64_t start, struct parameter *parameter,
                         unsigned *budget)
{
    bool is_small = parameter->size <= SMALL_STRUCTURE_SIZE;
    bool is_by_value = number_of(&structure, ATTRIBUTE_CONVENTION) == DW_CC_pass_by_value;
    for (struct node member; next_child(&structure, &member);) {
        if (member.tag == DW_TAG_inheritance || (member.tag == DW_TAG_subprogram && !is_by_value))
            return false;
        if (member.tag != DW_TAG_member || has(&member, ATTRIBUTE_EXTERNAL))
            continue;
        uint64_t offset = start + number_of(&member, ATTRIBUTE_MEMBER_OFFSET);
        bool is_placed =
            has(&member, ATTRIBUTE_MEMBER_OFFSET) || structure.tag == DW_TAG_union_type;
        if (!*budget || !follow_type(&member) ||
            (!is_small && member.tag == DW_TAG_array_type && !follow_type(&member)))
            return false;
        --*budget;
        enum type_class class = class_of(&member);
        if (class == TYPE_OTHER || (is_small && (!is_placed || offset >= parameter->size)) ||
            (class == TYPE_STRUCTURE ? !sort_members(member, offset, parameter, budget)
                                     : offset % (number_of(&member, ATTRIBUTE_SIZE) ?: WORD)))
            return false;
        if (is_small && class != TYPE_FLOAT && class != TYPE_STRUCTURE)
            parameter->integer_words |= (uint8_t)(1U << offset / WORD);
    }
    return true;
}

static char *list_labels(struct node enumeration)
{
    struct buffer labels = {0};
    for (struct node label; next_child(&enumeration, &label);)
        if (label.tag == DW_TAG_enumerator && name_of(&label))
            buffer_printf(&labels, "%" PRId64 " %s\n",
                          (int64_t)number_of(&label, ATTRIBUTE_CONSTANT), name_of(&label));
    return buffer_take_string(&labels);
}

/* `node` is a parameter, or a function for its result. */
static struct parameter describe(struct node node, bool has_plain_structures)
{
    struct parameter parameter = {.name = name_of(&node), .class = TYPE_VOID};
    if (!has(&node, ATTRIBUTE_TYPE))
        return parameter;
    parameter.class = follow_type(&node) ? class_of(&node) : TYPE_OTHER;
    parameter.size = parameter.class == TYPE_POINTER ? WORD : number_of(&node, ATTRIBUTE_SIZE);
    unsigned budget = MEMBER_LIMIT;
    if (parameter.class == TYPE_ENUMERATION)
        parameter.labels = list_labels(node);
    else if (parameter.class == TYPE_STRUCTURE &&
             !(has_plain_structures && sort_members(node, 0, &parameter, &budget)))
        parameter.class = TYPE_OTHER;
    else if (node.tag == DW_TAG_pointer_type && follow_type(&node) &&
             class_of(&node) == TYPE_CHARACTER)
        parameter.class = TYPE_STRING;
    return parameter;
}

static void add_parameter(struct signature *signature, const struct node *node, bool is_plain)
{
    /* GCC lists this for constructors and destructors, whose copies do not take it. */
    if (node->tag == DW_TAG_formal_parameter && signature->parameters.count < PARAMETER_LIMIT &&
        strcmp(name_of(node) ?: "", "__in_chrg") != 0)
        vector_push(&signature->parameters, describe(*node, is_plain));
}

static void read_parameters(struct node function, struct signature *signature, bool is_plain)
{
    for (struct node child; next_child(&function, &child);) {
        add_parameter(signature, &child, is_plain);
        signature->is_variadic |= child.tag == DW_TAG_unspecified_parameters;
        for (struct node packed;
             child.tag == DW_TAG_GNU_formal_parameter_pack && next_child(&child, &packed);)
            add_parameter(signature, &packed, is_plain);
    }
}

/* The copy of a function that is also inlined may list only some parameters, by their origins. */
static bool lists_own_parameters(struct node function)
{
    for (struct node child; next_child(&function, &child);)
        if (child.tag == DW_TAG_formal_parameter)
            return has(&child, ATTRIBUTE_TYPE);
    return !has(&function, ATTRIBUTE_ORIGIN);
}

static bool find_function(struct dwarf_unit *unit, uint64_t address, struct node *function)
{
    AUTO(vector_deinit) layer_vector layers = {0};
    for (struct cursor cursor = entry_cursor(unit, unit->root_offset); cursor_remaining(&cursor);) {
        struct cursor start = cursor;
        const struct abbreviation *kind = entry_begin(unit, &cursor);
        if (!kind)
            continue;
        entry_skip(unit, &cursor, kind);
        if (kind->tag != DW_TAG_subprogram || !kind->has_code || !read_node(unit, &start, function))
            continue;
        uint64_t allowance = unit->file->dwarf->allowance; /* none of these ranges is kept */
        layers.count = 0;
        ranges_read(&function->entry, 0, &layers);
        unit->file->dwarf->allowance = MAX(allowance, unit->file->dwarf->allowance);
        if (layers.count && layers.items[0].range.start == address)
            return true;
    }
    return false;
}

bool binary_find_signature(struct binary *binary, uint64_t address, struct signature *signature)
{
    struct dwarf *dwarf = dwarf_of(binary);
    struct address_range extent = {0, UINT64_MAX};
    struct dwarf_unit *unit = dwarf ? dwarf_unit_at(dwarf, address, &extent) : NULL;
    struct node function;
    if (!unit || !dwarf_unit_open(unit) ||
        !find_function(unit = dwarf_full_unit(unit), address, &function) ||
        unit->language == DW_LANG_Go || unit->language == DW_LANG_Mips_Assembler)
        return false;
    bool is_plain = unit->language != DW_LANG_Rust, has_parameters = false;
    signature->result.class = TYPE_VOID;
    for (int i = 0; i < REFERENCE_LIMIT; i++) {
        if (number_of(&function, ATTRIBUTE_CONVENTION) > DW_CC_normal)
            return false;
        if (!has_parameters && (has_parameters = lists_own_parameters(function)))
            read_parameters(function, signature, is_plain);
        if (signature->result.class == TYPE_VOID)
            signature->result = describe(function, is_plain);
        if (!follow(&function, ATTRIBUTE_ORIGIN))
            break;
    }
    /* With -g1 a function has a name and nothing else. */
    return has_parameters && (signature->parameters.count || signature->result.class != TYPE_VOID ||
                              has(&function, ATTRIBUTE_PROTOTYPED));
}

void signature_deinit(struct signature *signature)
{
    vector_for_each(parameter, &signature->parameters)
        free(parameter->labels);
    vector_deinit(&signature->parameters);
    free(signature->result.labels);
}
