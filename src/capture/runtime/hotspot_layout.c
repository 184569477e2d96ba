#include "capture/runtime/hotspot_layout.h"

#include "base/memory.h"
#include "binary/symbols/symbols.h"
#include <stdio.h>
#include <string.h>

enum {
    ENTRY_LIMIT = 1 << 14,
    NAME_SIZE = 64
};

#define WANTED(name, member, ...) \
    { \
        name, offsetof(struct hotspot_layout, member), __VA_ARGS__ \
    }

/* A name without a field stands for the size of the type. */
static const struct wanted {
    const char *name;
    size_t member;
    bool optional;
} wanted[] = {
    WANTED("CodeCache::_heaps", heaps),
    WANTED("GrowableArrayBase::_len", array_length, true),
    WANTED("GrowableArray<int>::_data", array_data),
    WANTED("CodeHeap::_memory", heap_memory),
    WANTED("CodeHeap::_segmap", heap_map),
    WANTED("CodeHeap::_log2_segment_size", heap_segment_shift),
    WANTED("VirtualSpace::_low", space_low),
    WANTED("VirtualSpace::_high", space_high),
    WANTED("HeapBlock::Header::_used", block_used),
    WANTED("HeapBlock", block_size),
    WANTED("nmethod::_compile_id", nmethod_compile_id),
    WANTED("CodeBlob::_name", blob_name),
    WANTED("CodeBlob::_frame_size", blob_frame_size),
    WANTED("CodeBlob::_frame_complete_offset", blob_frame_complete),
    WANTED("CodeBlob::_code_begin", blob_code_begin, true),
    WANTED("CodeBlob::_code_offset", blob_code_offset, true),
    WANTED("CompiledMethod::_method", nmethod_method, true),
    WANTED("nmethod::_method", nmethod_method, true),
    WANTED("nmethod::_stub_offset", nmethod_stubs),
    WANTED("nmethod::_verified_entry_point", nmethod_verified_entry, true),
    WANTED("nmethod::_verified_entry_offset", nmethod_verified_offset, true),
    WANTED("Method::_constMethod", method_constant),
    WANTED("ConstMethod::_constants", constant_pool),
    WANTED("ConstMethod::_name_index", constant_name),
    WANTED("ConstMethod::_signature_index", constant_signature),
    WANTED("ConstantPool::_pool_holder", pool_holder),
    WANTED("ConstantPool", pool_size),
    WANTED("Klass::_name", class_name),
    WANTED("Symbol::_length", symbol_length),
    WANTED("Symbol::_body", symbol_body),
};

struct reader {
    const struct runtime_site *site;
    struct memory_cache *memory;
    struct hotspot_layout *layout;
    bool found[COUNT_OF(wanted)];
    bool lacks_symbol;
};

static uint64_t exported(struct reader *reader, const char *suffix)
{
    AUTO_FREE char *name = string_format("gHotSpotVM%s", suffix);
    struct symbol symbol;
    if (binary_find_own_symbol(reader->site->binary, name, &symbol))
        return memory_cache_word(reader->memory, symbol.address + reader->site->bias);
    reader->lacks_symbol = true;
    return 0;
}

/* False for a null pointer, which ends a table. */
static bool read_name(struct reader *reader, uint64_t pointer, char name[static NAME_SIZE])
{
    uint64_t address = memory_cache_word(reader->memory, pointer);
    memory_cache_string(reader->memory, address, name, address ? NAME_SIZE : 1);
    return address;
}

static void offer(struct reader *reader, const char *name, uint64_t value)
{
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (strcmp(wanted[i].name, name) != 0)
            continue;
        memcpy((uint8_t *)reader->layout + wanted[i].member, &value, sizeof(value));
        reader->found[i] = true;
    }
}

static void read_fields(struct reader *reader, uint64_t stride)
{
    uint64_t entry = exported(reader, "Structs");
    uint64_t type_name = exported(reader, "StructEntryTypeNameOffset");
    uint64_t field_name = exported(reader, "StructEntryFieldNameOffset");
    uint64_t field_type = exported(reader, "StructEntryTypeStringOffset");
    uint64_t offset = exported(reader, "StructEntryOffsetOffset");
    uint64_t address = exported(reader, "StructEntryAddressOffset");
    char type[NAME_SIZE], field[NAME_SIZE], name[2 * NAME_SIZE + 2];
    for (size_t i = 0; i < ENTRY_LIMIT && read_name(reader, entry + type_name, type);
         i++, entry += stride) {
        read_name(reader, entry + field_name, field);
        snprintf(name, sizeof(name), "%s::%s", type, field);
        offer(reader, name,
              memory_cache_word(reader->memory, entry + address)
                  ?: memory_cache_word(reader->memory, entry + offset));
        if (!strcmp(field, "_frame_complete_offset") && read_name(reader, entry + field_type, type))
            reader->layout->frame_complete_is_short = !strcmp(type, "int16_t");
    }
}

static void read_sizes(struct reader *reader, uint64_t stride)
{
    uint64_t entry = exported(reader, "Types");
    uint64_t type_name = exported(reader, "TypeEntryTypeNameOffset");
    uint64_t size = exported(reader, "TypeEntrySizeOffset");
    char type[NAME_SIZE];
    for (size_t i = 0; i < ENTRY_LIMIT && read_name(reader, entry + type_name, type);
         i++, entry += stride)
        offer(reader, type, memory_cache_word(reader->memory, entry + size));
}

struct error *hotspot_layout_read(const struct runtime_site *site, struct memory_cache *memory,
                                  struct hotspot_layout *layout)
{
    *layout = (struct hotspot_layout){0};
    if (binary_info(site->binary)->isa != ISA_X86_64)
        return error_create("footfall knows its frames only on x86-64");
    struct reader reader = {site, memory, layout};
    /* The initialisers fill these in after the tables of fields and of types. */
    bool is_ready = exported(&reader, "LongConstantEntryArrayStride");
    if (reader.lacks_symbol)
        return error_create("it does not export gHotSpotVMStructs");
    if (!is_ready)
        return NULL;
    read_fields(&reader, exported(&reader, "StructEntryArrayStride"));
    read_sizes(&reader, exported(&reader, "TypeEntryArrayStride"));
    if (memory->failed) {
        layout->heaps = 0;
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (!reader.found[i] && !wanted[i].optional)
            return error_create("this version has no %s", wanted[i].name);
    if (!layout->nmethod_method || !(layout->blob_code_begin | layout->blob_code_offset) ||
        !(layout->nmethod_verified_entry | layout->nmethod_verified_offset))
        return error_create("this version describes its compiled methods in an unknown way");
    return NULL;
}
