#include "capture/remote/loader.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/symbols/symbols.h"
#include "capture/remote/image_check.h"
#include "capture/remote/protocol/packet.h"
#include <elf.h>
#include <string.h>

enum {
    LINK_BIAS,
    LINK_NAME,
    LINK_DYNAMIC,
    LINK_NEXT,
    LINK_MAP_WORDS
};

enum {
    LIBRARY_LIMIT = 1024,
    LIBRARY_PATH_LIMIT = 512
};

/* `address` is the bias, or with `is_segment` that of the lowest segment. */
static struct error *place_file(struct remote_target *target, const char *path, uint64_t address,
                                bool is_segment)
{
    struct images *images = &target->images;
    size_t index = 0;
    if (!*path || !images_find_file(images, path, &index))
        return NULL;
    struct target_image image = images->list.items[index];
    uint64_t bias = is_segment ? binary_load_bias(image.binary, address) : address;
    if (image.placed && (image.has_address || image.bias == bias))
        return NULL;
    image.bias = bias;
    struct image_verdict verdict;
    TRY(image_check(&target->stub, &image, &verdict));
    if (verdict.differs) {
        recording_add_note(target->session->recording,
                           "the target's %s is not the one here, so its code is shown by address; "
                           "give the right one with --image",
                           path);
        return NULL;
    }
    return images_place(images, index, bias, clock_now());
}

/* Words that are not there read as 0. */
static struct error *read_words(struct remote_target *target, uint64_t address, uint64_t *words,
                                size_t count)
{
    uint8_t bytes[LINK_MAP_WORDS * sizeof(uint64_t)];
    size_t word_size = target->images.arch->word_size;
    size_t read = 0;
    TRY(stub_read_memory(&target->stub, address, bytes, count * word_size, &read));
    struct cursor cursor = cursor_over(bytes, read);
    for (size_t i = 0; i < count; i++)
        words[i] = cursor_number(&cursor, word_size);
    return NULL;
}

/* For a stub that lists no libraries: the list that the dynamic loader keeps for debuggers. */
static struct error *follow_link_map(struct remote_target *target)
{
    struct symbol symbol;
    uint64_t debug[2] = {0}; /* a version, and the list */
    vector_for_each(image, &target->images.list)
        if (!debug[1] && image->placed && binary_find_symbol(image->binary, "_r_debug", &symbol))
            TRY(read_words(target, symbol.address + image->bias, debug, COUNT_OF(debug)));
    uint64_t link[LINK_MAP_WORDS] = {[LINK_NEXT] = debug[1]};
    for (int i = 0; link[LINK_NEXT] && i < LIBRARY_LIMIT; i++) {
        char path[LIBRARY_PATH_LIMIT + 1] = "";
        TRY(read_words(target, link[LINK_NEXT], link, COUNT_OF(link)));
        TRY(stub_read_memory(&target->stub, link[LINK_NAME], path, LIBRARY_PATH_LIMIT,
                             &(size_t){0}));
        TRY(place_file(target, path, link[LINK_BIAS], false));
    }
    return NULL;
}

struct error *loader_place_libraries(struct remote_target *target)
{
    const struct stub_features *features = &target->stub.features;
    AUTO(xml_document_deinit) xml_document list = {0};
    if (features->svr4_libraries || features->libraries)
        TRY(stub_read_document(
            &target->stub, features->svr4_libraries ? "libraries-svr4" : "libraries", "", &list));
    else if (features->is_process)
        return follow_link_map(target);
    const char *path = "";
    vector_for_each(element, &list) {
        if (!strcmp(element->name, "library"))
            path = xml_attribute(element, "name");
        if (*xml_attribute(element, "l_addr")) {
            TRY(place_file(target, path, xml_number(element, "l_addr", 0), false));
        } else if (!strcmp(element->name, "segment")) {
            TRY(place_file(target, path, xml_number(element, "address", 0), true));
            path = "";
        }
    }
    return NULL;
}

static struct error *read_auxiliary_vector(struct remote_target *target, uint64_t *loader_bias)
{
    AUTO(buffer_deinit) struct buffer vector = {0};
    TRY(stub_read_object(&target->stub, "auxv", "", &vector));
    size_t word_size = target->images.arch->word_size;
    for (struct cursor cursor = cursor_over(vector.bytes, vector.size);
         cursor_remaining(&cursor);) {
        uint64_t type = cursor_number(&cursor, word_size);
        uint64_t value = cursor_number(&cursor, word_size);
        if (type == AT_ENTRY)
            target->entry =
                target->images.arch->elf_machine == EM_ARM ? value & ~UINT64_C(1) : value;
        else if (type == AT_BASE)
            *loader_bias = value;
    }
    return NULL;
}

static struct error *place_process(struct remote_target *target)
{
    struct images *images = &target->images;
    uint64_t loader_bias = 0;
    TRY(read_auxiliary_vector(target, &loader_bias));
    if (!images->list.count || !target->entry)
        return NULL;
    const struct target_image *program = images->list.items;
    bool moves = binary_info(program->binary)->position_independent;
    TRY(images_place(images, 0, moves ? target->entry - (images_entry(program) - program->bias) : 0,
                     0));

    struct section name;
    if (!loader_bias || !binary_section(program->binary, ".interp", &name))
        return NULL;
    AUTO_FREE char *path = memory_copy(name.bytes, name.size);
    return place_file(target, path, loader_bias, false);
}

static struct error *place_by_offsets(struct remote_target *target)
{
    TRY(wire_ask(&target->stub.wire, "qOffsets"));
    const char *reply = wire_reply(&target->stub.wire);
    bool is_segment = text_starts_with(reply, "TextSeg=");
    const char *number = strchr(reply, '=');
    uint64_t value = 0;
    if (!text_starts_with(reply, "Text") || !number++ || !hex_parse_number(&number, &value))
        return NULL;
    const struct binary *binary = target->images.list.items->binary;
    return images_place(&target->images, 0, is_segment ? binary_load_bias(binary, value) : value,
                        0);
}

struct error *loader_place_images(struct remote_target *target)
{
    const struct stub_features *features = &target->stub.features;
    struct images *images = &target->images;
    if (features->auxiliary_vector)
        TRY(place_process(target));
    if (images->list.count && !images->list.items->placed)
        TRY(place_by_offsets(target));
    TRY(loader_place_libraries(target));
    return images_place_rest(images, features->is_process, 0);
}
