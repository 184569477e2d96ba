#include "formats/firefox/libraries.h"

#include "base/memory.h"
#include "binary/binary.h"
#include <ctype.h>
#include <string.h>

enum {
    GUID_SIZE = 16
};

void firefox_libraries_deinit(struct firefox_libraries *libraries)
{
    map_deinit(&libraries->modules);
    map_deinit(&libraries->bases);
}

const char *firefox_library_path(const json_t *library)
{
    const char *path = json_file_text(library, "path");
    return path && *path ? path : json_file_text(library, "name");
}

/* Breakpad's id is the start of the build id, written as a GUID with little-endian fields. */
static char *build_id_start(const json_t *library)
{
    static const uint8_t order[GUID_SIZE] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    const char *code_id = json_file_text(library, "codeId") ?: "";
    const char *guid = json_file_text(library, "breakpadId") ?: "";
    bool uses_guid = !*code_id && strlen(guid) >= 2 * (size_t)GUID_SIZE;
    char *id = uses_guid ? memory_copy(guid, 2 * (size_t)GUID_SIZE) : string_copy(code_id);
    for (size_t i = 0; id[i]; i++)
        id[i] = (char)tolower(uses_guid ? (uint8_t)guid[2 * (size_t)order[i / 2] + i % 2]
                                        : (uint8_t)id[i]);
    return id;
}

/* By its whole build id; else one of its name, under --symbols or at its path, whose id fits. */
static struct binary *find_binary(struct binaries *binaries, const char *path, const char *id)
{
    struct binary *binary = NULL;
    if (!error_discard(binaries_find(binaries, &(struct binary_identity){path, id}, &binary)))
        return binary;
    if (!*id ||
        (error_discard(binaries_find(binaries, &(struct binary_identity){path, ""}, &binary)) &&
         error_discard(binaries_open(binaries, path, &binary))))
        return NULL;
    return text_starts_with(binary_info(binary)->build_id, id) ? binary : NULL;
}

location_id firefox_libraries_locate(struct firefox_libraries *libraries, const json_t *library,
                                     uint64_t offset)
{
    struct recording *recording = libraries->recording;
    struct map_entry *known = map_at(&libraries->modules, (uintptr_t)library);
    if (!known->value) {
        const char *path = firefox_library_path(library) ?: "[unknown]";
        AUTO_FREE char *id = build_id_start(library);
        const struct binary *binary = find_binary(libraries->binaries, path, id);
        struct module module = {.path = recording_intern_string(recording, path),
                                .build_id = recording_intern_string(
                                    recording, binary ? binary_info(binary)->build_id : id)};
        known->value = recording_intern_module(recording, &module);
        map_at(&libraries->bases, (uintptr_t)library)->value =
            binary ? -binary_load_bias(binary, 0) : 0;
    }
    recording->info.flags &= ~(uint32_t)RECORDING_NAMED;
    return recording_intern_location(recording, (module_id)known->value,
                                     map_value(&libraries->bases, (uintptr_t)library) + offset,
                                     LOCATION_EXACT);
}

static uint64_t address_of(const json_t *library, const char *key)
{
    return json_file_scaled(json_object_get(library, key), 1);
}

location_id firefox_libraries_find(struct firefox_libraries *libraries, const json_t *list,
                                   uint64_t address)
{
    for (size_t low = 0, high = json_array_size(list); low < high;) {
        size_t middle = low + (high - low) / 2;
        const json_t *library = json_array_get(list, middle);
        if (address < address_of(library, "start"))
            high = middle;
        else if (address >= address_of(library, "end"))
            low = middle + 1;
        else
            return firefox_libraries_locate(libraries, library,
                                            address - address_of(library, "start") +
                                                address_of(library, "offset"));
    }
    return recording_intern_location(libraries->recording, 0, address, LOCATION_EXACT);
}
