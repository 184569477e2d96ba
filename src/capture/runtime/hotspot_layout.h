/* Where HotSpot keeps what footfall reads, as the JVM itself lists it in gHotSpotVMStructs. */
#pragma once

#include "capture/runtime/runtime.h"

/* Offsets of fields, sizes of types, and the address of one static. */
struct hotspot_layout {
    uint64_t heaps; /* CodeCache::_heaps */
    uint64_t array_length, array_data;
    uint64_t heap_memory, heap_map, heap_segment_shift, space_low, space_high;
    uint64_t block_used, block_size;
    uint64_t blob_name, blob_frame_size, blob_frame_complete;
    uint64_t nmethod_method, nmethod_stubs, nmethod_compile_id;
    uint64_t method_constant, constant_pool, constant_name, constant_signature;
    uint64_t pool_holder, pool_size, class_name, symbol_length, symbol_body;

    /* Later versions replaced these pointers by offsets. Of each pair one is 0. */
    uint64_t blob_code_begin, blob_code_offset;
    uint64_t nmethod_verified_entry, nmethod_verified_offset;
    bool frame_complete_is_short;
};

/* Leaves `heaps` 0 if libjvm's initialisers have not run yet. */
MUST_CHECK struct error *hotspot_layout_read(const struct runtime_site *site,
                                             struct memory_cache *memory,
                                             struct hotspot_layout *layout);
