/* Finds the file that a recording names, and takes no other in its place. */
#include "binary/search/binaries_private.h"

#include "base/file.h"
#include "base/memory.h"
#include "binary/search/debug_file.h"
#include <string.h>

/* A copy loses its date, so a file that the user points at needs only the right size. */
static bool is_same(const struct binary *binary, const struct binary_identity *identity,
                    bool given_by_user)
{
    const struct binary_info *info = &binary->info;
    if (*identity->build_id)
        return !strcmp(info->build_id, identity->build_id);
    if (!identity->file_size)
        return given_by_user;
    return info->file_size == identity->file_size &&
           (given_by_user || info->modified_date == identity->modified_date);
}

static struct binary *open_given(struct binaries *binaries, const struct binary_identity *identity,
                                 const char *folder, const char *name)
{
    AUTO_FREE char *path = string_format("%s%s%s", folder, *name ? "/" : "", name);
    struct binary *binary = NULL;
    if (error_discard(binaries_open_unpinned(binaries, path, &binary)))
        return NULL;
    return is_same(binary, identity, true) && binary_has_code(binary) ? binary : NULL;
}

static struct binary *find_given(struct binaries *binaries, const struct binary_identity *identity)
{
    const struct binaries_options *options = binaries_options(binaries);
    const char *name = file_base_name(identity->path);
    struct binary *binary = NULL;
    if (*identity->build_id) {
        AUTO(vector_deinit) string_vector paths = {0};
        binaries_search_folders(binaries, identity->build_id, &paths);
        for (size_t i = 0; i < paths.count && !binary; i++)
            binary = open_given(binaries, identity, paths.items[i], "");
        return binary;
    }
    vector_for_each(argument, &options->images) {
        struct image image;
        if (!error_discard(binaries_open_image(binaries, *argument, &image)) &&
            !strcmp(file_base_name(image.binary->info.path), name) &&
            is_same(image.binary, identity, true))
            return image.binary;
    }
    vector_for_each(folder, &options->symbol_directories) {
        binary = binary ? binary : open_given(binaries, identity, *folder, identity->path);
        binary = binary ? binary : open_given(binaries, identity, *folder, name);
    }
    return binary;
}

static struct error *open_recorded_path(struct binaries *binaries,
                                        const struct binary_identity *identity,
                                        struct binary **result)
{
    struct binary *binary = NULL;
    TRY(binaries_open_unpinned(binaries, identity->path, &binary));
    if (!*identity->build_id && !identity->file_size)
        return error_create("nothing shows that %s is the file that was recorded", identity->path);
    if (!is_same(binary, identity, false))
        return error_create("%s has changed since it was recorded", identity->path);
    *result = binary;
    return NULL;
}

struct error *binaries_find(struct binaries *binaries, const struct binary_identity *identity,
                            struct binary **result)
{
    *result = binaries_find_identical(binaries, identity);
    if (*result && binary_is_intact(*result) && binary_has_code(*result))
        return NULL;
    *result = find_given(binaries, identity);
    if (*result)
        return NULL;
    struct error *error = open_recorded_path(binaries, identity, result);
    if (!error)
        return NULL;

    *result = binaries_find_identical(binaries, identity);
    if (!*result || !binary_is_intact(*result)) {
        *result =
            debug_file_by_build_id(binaries, identity->build_id, identity->path, SEARCHED_SERVERS);
        if (!*result)
            return error_remedy(error, "give the folder of the recorded file with --symbols");
        binaries_adopt(binaries, *result);
    }
    error_destroy(error);
    return NULL;
}
