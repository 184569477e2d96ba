#include "recording/remote/arm_image.h"

#include "base/cursor.h"
#include "base/sorted.h"
#include "binary/symbols/symbols.h"
#include <gelf.h>
#include <string.h>

/* Of the build attributes, those that come before the profile. */
enum {
    TAG_CPU_RAW_NAME = 4,
    TAG_CPU_NAME = 5,
    TAG_PROFILE = 7,
    TAG_CONFORMANCE = 67
};

enum {
    EXIDX_CANNOT_UNWIND = 1, /* a segment of unwind tables can look like vectors to address 0 */
    SYSTEM_VECTORS = 16,
    VECTOR_LIMIT = 512
};

bool arm_image_is_cortex_m(struct binary *binary)
{
    struct section section;
    if (!binary_section(binary, ".ARM.attributes", &section))
        return false;
    struct cursor cursor = cursor_over(section.bytes, section.size);
    cursor_bytes(&cursor, 5); /* the version, and the length of the first vendor's part */
    if (strcmp(cursor_string(&cursor), "aeabi") != 0)
        return false;
    cursor_bytes(&cursor, 5); /* the tag and length of the attributes of the whole file */
    while (cursor_remaining(&cursor)) {
        uint64_t tag = cursor_uleb(&cursor);
        if (tag == TAG_CPU_RAW_NAME || tag == TAG_CPU_NAME || tag == TAG_CONFORMANCE)
            cursor_string(&cursor);
        else if (tag >= TAG_PROFILE)
            return tag == TAG_PROFILE && cursor_uleb(&cursor) == 'M';
        else
            cursor_uleb(&cursor);
    }
    return false;
}

void arm_image_read_marks(struct target_image *image)
{
    Elf *elf = binary_elf(image->binary);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (!name || name[0] != '$' || !name[1] || !strchr("atd", name[1]) ||
                (name[2] && name[2] != '.'))
                continue;
            enum isa isa = name[1] == 'a' ? ISA_ARM : name[1] == 't' ? ISA_THUMB : ISA_UNKNOWN;
            vector_push(&image->marks, (struct instruction_set_mark){symbol.st_value, isa});
        }
    }
    SORT_BY_ADDRESS(&image->marks, address);
}

enum isa arm_image_isa_at(const struct target_image *image, uint64_t linked)
{
    size_t below = COUNT_AT_OR_BELOW(&image->marks, address, linked);
    if (below)
        return image->marks.items[below - 1].isa;
    const struct symbol *function = binary_function_at(image->binary, linked);
    if (!function)
        return ISA_UNKNOWN;
    return function->thumb ? ISA_THUMB : ISA_ARM;
}

static bool points_at_code(const struct binary *binary, uint32_t word)
{
    vector_for_each(segment, &binary_info(binary)->segments)
        if (segment->executable && word - segment->address < segment->memory_size)
            return word & 1 && word != EXIDX_CANNOT_UNWIND;
    return false;
}

void arm_image_read_vector_table(const struct target_image *image, u64_vector *handlers,
                                 uint64_t faults[CORTEX_M_FAULT_END])
{
    vector_for_each(segment, &binary_info(image->binary)->segments) {
        size_t size = 0;
        const uint8_t *bytes = binary_bytes_at(image->binary, segment->address, &size);
        struct cursor table = cursor_over(bytes, bytes ? size : 0);
        uint32_t initial_stack = cursor_u32(&table);
        if (initial_stack % 4 || !points_at_code(image->binary, cursor_u32(&table)))
            continue;
        /* Vendors keep checksums and the like in the reserved entries among the first. */
        for (int i = 2; i < VECTOR_LIMIT && cursor_remaining(&table); i++) {
            uint32_t word = cursor_u32(&table);
            if (i >= CORTEX_M_HARD_FAULT && i < CORTEX_M_FAULT_END &&
                points_at_code(image->binary, word))
                faults[i] = word - 1 + image->bias;
            if (points_at_code(image->binary, word))
                vector_push(handlers, word - 1 + image->bias);
            else if (word && i >= SYSTEM_VECTORS)
                break;
        }
    }
}

const char *cortex_m_fault_name(unsigned number)
{
    static const char *const names[CORTEX_M_FAULT_END] = {
        [CORTEX_M_HARD_FAULT] = "HardFault", "MemManage", "BusFault", "UsageFault", "SecureFault"};
    return number < COUNT_OF(names) ? names[number] : NULL;
}
