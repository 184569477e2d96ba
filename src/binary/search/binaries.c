#include "binary/search/binaries.h"

#include "base/file.h"
#include "base/helper_thread.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/jit/jit.h"
#include "binary/kernel/kernel.h"
#include "binary/search/binaries_private.h"
#include "binary/search/debuginfod.h"
#include "binary/search/folder_index.h"
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>

/* A build may overwrite its output in place, so small files outside the system's folders are
 * copied rather than mapped, up to a total. */
enum {
    COPY_SIZE_LIMIT = 4 << 20,
    COPY_TOTAL_LIMIT = 32 << 20
};

struct binaries {
    struct binaries_options options;
    VECTOR(struct binary *) open;
    struct map index; /* each of a binary's keys -> the first binary that had it */
    size_t copied_size;
    struct binary *own_vdso;
    folder_index folders;
    bool has_folders;
    struct debuginfod *debuginfod;
    bool tried_debuginfod;
    struct jit_registry jits;
    struct kernel_symbols *kernel;
    pthread_t kernel_reader;
    bool reading_kernel;
};

struct binaries *binaries_create(const struct binaries_options *options)
{
    struct binaries *binaries = MEMORY_NEW(struct binaries);
    binaries->options = *options;
    return binaries;
}

void binaries_destroy(struct binaries *binaries)
{
    if (!binaries)
        return;
    vector_for_each(binary, &binaries->open)
        binary_destroy(*binary);
    vector_deinit(&binaries->open);
    map_deinit(&binaries->index);
    folder_index_deinit(&binaries->folders);
    debuginfod_destroy(binaries->debuginfod);
    jit_registry_deinit(&binaries->jits);
    kernel_symbols_destroy(binaries->reading_kernel ? binaries_kernel(binaries) : binaries->kernel);
    free(binaries);
}

const struct binaries_options *binaries_options(const struct binaries *binaries)
{
    return &binaries->options;
}

struct jit_registry *binaries_jits(struct binaries *binaries)
{
    return &binaries->jits;
}

static void *read_kernel(void *unused)
{
    pthread_setname_np(pthread_self(), "footfall-names");
    return kernel_symbols_read();
}

void binaries_prefetch_kernel(struct binaries *binaries)
{
    if (binaries->kernel || binaries->reading_kernel)
        return;
    binaries->reading_kernel = !helper_thread_start(&binaries->kernel_reader, read_kernel, NULL);
}

struct kernel_symbols *binaries_kernel(struct binaries *binaries)
{
    if (binaries->reading_kernel) {
        void *symbols = NULL;
        pthread_join(binaries->kernel_reader, &symbols);
        binaries->kernel = symbols;
        binaries->reading_kernel = false;
    } else if (!binaries->kernel) {
        binaries->kernel = kernel_symbols_read();
    }
    return binaries->kernel;
}

struct kernel_symbols *binaries_reread_kernel(struct binaries *binaries)
{
    kernel_symbols_destroy(binaries_kernel(binaries));
    return binaries->kernel = kernel_symbols_read();
}

static uint64_t file_key(uint64_t device, uint64_t inode, uint64_t size, uint64_t date)
{
    return hash_pair(hash_pair(hash_number(device), inode), hash_pair(size, date));
}

static uint64_t build_key(const char *build_id, uint64_t inode)
{
    return hash_pair(hash_bytes(build_id, strlen(build_id)), inode);
}

/* A stripped file and its unstripped twin share a build id, and differ in size. */
static uint64_t identity_key(const char *build_id, uint64_t size, uint64_t date)
{
    return hash_pair(build_key(build_id, 0), hash_pair(size, *build_id ? 0 : date));
}

static uint64_t image_key(const void *bytes, size_t size)
{
    return hash_pair(hash_bytes(bytes, size), size);
}

static void add_key(struct binaries *binaries, uint64_t key, struct binary *binary)
{
    struct map_entry *entry = map_at(&binaries->index, key);
    if (!entry->pointer || !binary_is_intact(entry->pointer))
        entry->pointer = binary;
}

void binaries_adopt(struct binaries *binaries, struct binary *binary)
{
    const struct binary_info *info = &binary->info;
    vector_push(&binaries->open, binary);
    if (binary->opened_path) {
        add_key(binaries,
                file_key(binary->device, binary->inode, info->file_size, info->modified_date),
                binary);
        binaries->copied_size += binary->contents.mapped ? 0 : binary->contents.size;
    } else if (binary->pinned) {
        add_key(binaries, image_key(binary->contents.bytes, binary->contents.size), binary);
    }
    add_key(binaries, identity_key(info->build_id, info->file_size, info->modified_date), binary);
    add_key(binaries, build_key(info->build_id, binary->inode), binary);
    if (*info->build_id)
        add_key(binaries, build_key(info->build_id, 0), binary);
}

struct binary *binaries_find_open(struct binaries *binaries, const char *build_id, uint64_t inode)
{
    return *build_id || inode ? map_pointer(&binaries->index, build_key(build_id, inode)) : NULL;
}

struct binary *binaries_find_identical(struct binaries *binaries,
                                       const struct binary_identity *identity)
{
    if (!*identity->build_id && !identity->file_size)
        return NULL;
    struct binary *binary =
        map_pointer(&binaries->index,
                    identity_key(identity->build_id, identity->file_size, identity->modified_date));
    return binary ? binary : binaries_find_open(binaries, identity->build_id, 0);
}

void binary_hold(struct binary *binary)
{
    if (binary)
        binary->users++;
}

void binary_release(struct binary *binary)
{
    if (binary)
        binary->users--;
}

void binaries_sweep(struct binaries *binaries)
{
    size_t count = binaries->open.count;
    binaries->open.count = 0;
    binaries->copied_size = 0;
    map_clear(&binaries->index);
    for (size_t i = 0; i < count; i++) {
        struct binary *binary = binaries->open.items[i];
        if (binary->pinned || binary->users)
            binaries_adopt(binaries, binary);
        else
            binary_destroy(binary);
    }
    jit_registry_sweep(&binaries->jits);
}

static bool worth_copying(const struct binaries *binaries, const char *name, size_t size)
{
    static const char *const system_folders[] = {"/usr/", "/lib", "/bin/", "/sbin/", "/nix/"};
    for (size_t i = 0; i < COUNT_OF(system_folders); i++)
        if (text_starts_with(name, system_folders[i]))
            return false;
    return size <= COPY_SIZE_LIMIT && binaries->copied_size + size <= COPY_TOTAL_LIMIT;
}

struct error *binaries_open_as(struct binaries *binaries, const char *path,
                               const struct stat *status, const char *name, struct binary **result)
{
    size_t size = (size_t)status->st_size;
    *result = map_pointer(&binaries->index,
                          file_key(status->st_dev, status->st_ino, size, modified_date_of(status)));
    if (*result)
        return NULL;
    TRY(binary_create_from_file(binaries, path, worth_copying(binaries, name, size), result));
    free((char *)(*result)->info.path);
    (*result)->info.path = string_copy(name);
    binaries_adopt(binaries, *result);
    return NULL;
}

struct error *binaries_open_unpinned(struct binaries *binaries, const char *path,
                                     struct binary **binary)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(errno, "cannot open %s", path);
    return binaries_open_as(binaries, path, &status, path, binary);
}

struct error *binaries_open(struct binaries *binaries, const char *path, struct binary **binary)
{
    TRY(binaries_open_unpinned(binaries, path, binary));
    (*binary)->pinned = true;
    return NULL;
}

struct error *binaries_open_memory(struct binaries *binaries, const char *name, const void *bytes,
                                   size_t size, struct binary **binary)
{
    *binary = map_pointer(&binaries->index, image_key(bytes, size));
    if (*binary)
        return NULL;
    struct contents contents = {.bytes = memory_copy(bytes, size), .size = size};
    TRY(binary_create(binaries, name, &contents, binary));
    (*binary)->pinned = true;
    binaries_adopt(binaries, *binary);
    return NULL;
}

struct binary *binaries_own_vdso(struct binaries *binaries)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (header && !binaries->own_vdso)
        error_discard(binaries_open_memory(
            binaries, "[vdso]", header,
            header->e_shoff + (size_t)header->e_shnum * header->e_shentsize, &binaries->own_vdso));
    return binaries->own_vdso;
}

struct error *binaries_open_image(struct binaries *binaries, const char *argument,
                                  struct image *image)
{
    *image = (struct image){0};
    const char *at = strrchr(file_base_name(argument), '@');
    if (!at || access(argument, F_OK) == 0)
        return binaries_open(binaries, argument, &image->binary);
    char *end = NULL;
    errno = 0;
    uint64_t address = strtoull(at + 1, &end, text_starts_with(at + 1, "0x") ? 16 : 10);
    if (errno || *end || at[1] < '0' || at[1] > '9')
        return error_remedy(error_usage("%s: what follows the @ is not an address", argument),
                            "write it as in firmware.elf@0x8000000");
    AUTO_FREE char *path = memory_copy(argument, (size_t)(at - argument));
    TRY(binaries_open(binaries, path, &image->binary));
    image->bias = binary_load_bias(image->binary, address);
    return NULL;
}

struct error *binaries_check_options(struct binaries *binaries)
{
    vector_for_each(folder, &binaries->options.symbol_directories)
        if (access(*folder, R_OK) < 0)
            return error_errno(errno, "cannot read %s", *folder);
    struct image image;
    vector_for_each(argument, &binaries->options.images)
        TRY(binaries_open_image(binaries, *argument, &image));
    return NULL;
}

void binaries_search_folders(struct binaries *binaries, const char *build_id, string_vector *paths)
{
    if (!binaries->has_folders)
        vector_for_each(folder, &binaries->options.symbol_directories)
            folder_index_add(&binaries->folders, *folder, binaries->options.progress);
    binaries->has_folders = true;
    vector_for_each(argument, &binaries->options.images) {
        struct image image;
        if (!error_discard(binaries_open_image(binaries, *argument, &image)) &&
            !strcmp(image.binary->info.build_id, build_id))
            vector_push(paths, image.binary->opened_path);
    }
    vector_for_each(file, &binaries->folders)
        if (!strcmp(file->build_id, build_id))
            vector_push(paths, file->path);
}

char *binaries_fetch(struct binaries *binaries, const char *build_id, const char *name)
{
    if (!debuginfod_servers() || !*build_id || build_id[strspn(build_id, "0123456789abcdef")])
        return NULL;
    if (!binaries->tried_debuginfod) {
        struct error *error = debuginfod_create(binaries->options.progress, &binaries->debuginfod);
        if (error)
            progress_notice(binaries->options.progress, "DEBUGINFOD_URLS is ignored: %s",
                            error->message);
        error_discard(error);
    }
    binaries->tried_debuginfod = true;
    return binaries->debuginfod ? debuginfod_fetch(binaries->debuginfod, build_id, name) : NULL;
}
