#include "recording/file/chunk.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"
#include <inttypes.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define CHUNK_MAGIC 0x6b684366U /* "fChk" */

enum {
    CHECKED_HEADER_SIZE = CHUNK_HEADER_SIZE - 4 /* all but its own checksum */
};

struct chunk_packer {
    ZSTD_CCtx *context;
};

void chunk_vector_deinit(chunk_vector *chunks)
{
    vector_for_each(chunk, chunks)
        free(chunk->head);
    vector_deinit(chunks);
}

void chunk_file_deinit(struct chunk_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->name);
    chunk_vector_deinit(&file->chunks);
    *file = (struct chunk_file){.descriptor = -1};
}

static uint32_t header_checksum(const uint8_t *header, size_t head_size)
{
    return (uint32_t)crc32_z(crc32_z(0, header, CHECKED_HEADER_SIZE), header + CHUNK_HEADER_SIZE,
                             head_size);
}

struct error *chunk_damage(const struct chunk_file *file, uint64_t offset, const char *what)
{
    return error_create("%s is damaged at byte %" PRIu64 ": %s", file->name, offset, what);
}

struct error *chunk_read_body(const struct chunk_file *file, const struct chunk *chunk,
                              struct buffer *body)
{
    AUTO_FREE uint8_t *stored = memory_resize(NULL, chunk->stored_size, 1);
    TRY(file_read_at(file->descriptor, file->name, stored, chunk->stored_size,
                     chunk->offset + CHUNK_HEADER_SIZE + chunk->head_size));
    if (crc32_z(0, stored, chunk->stored_size) != chunk->body_checksum)
        return chunk_damage(file, chunk->offset, "a chunk fails its checksum");
    body->size = 0;
    size_t size = ZSTD_decompress(buffer_room(body, chunk->body_size), chunk->body_size, stored,
                                  chunk->stored_size);
    if (size != chunk->body_size)
        return chunk_damage(file, chunk->offset, "a chunk does not decompress");
    body->size = size;
    return NULL;
}

struct chunk_packer *chunk_packer_create(int zstd_level)
{
    struct chunk_packer *packer = MEMORY_NEW(struct chunk_packer);
    packer->context = ZSTD_createCCtx();
    if (!packer->context)
        memory_exhausted();
    ZSTD_CCtx_setParameter(packer->context, ZSTD_c_compressionLevel, zstd_level);
    return packer;
}

void chunk_packer_destroy(struct chunk_packer *packer)
{
    if (packer)
        ZSTD_freeCCtx(packer->context);
    free(packer);
}

void chunk_packer_favour_long_matches(struct chunk_packer *packer)
{
    ZSTD_CCtx_setParameter(packer->context, ZSTD_c_windowLog, 22);
    ZSTD_CCtx_setParameter(packer->context, ZSTD_c_minMatch, 7);
}

void chunk_pack(struct chunk_packer *packer, enum chunk_kind kind, const void *head,
                size_t head_size, const void *body, size_t body_size, struct buffer *packed)
{
    size_t bound = ZSTD_compressBound(body_size);
    packed->size = 0;
    uint8_t *header = buffer_room(packed, CHUNK_HEADER_SIZE + head_size + bound);
    uint8_t *stored = header + CHUNK_HEADER_SIZE + head_size;
    size_t stored_size = ZSTD_compress2(packer->context, stored, bound, body, body_size);
    if (ZSTD_isError(stored_size)) /* with room for the worst case, only allocation can fail */
        memory_exhausted();
    if (head_size)
        memcpy(header + CHUNK_HEADER_SIZE, head, head_size);

    const uint64_t fields[] = {CHUNK_MAGIC, kind,      head_size,
                               stored_size, body_size, crc32_z(0, stored, stored_size)};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_append_number(packed, fields[i], 4);
    buffer_append_number(packed, header_checksum(header, head_size), 4);
    packed->size += head_size + stored_size;
}

size_t chunk_prefix_size(const uint8_t header[CHUNK_HEADER_SIZE])
{
    struct cursor cursor = cursor_over(header, CHUNK_HEADER_SIZE);
    bool has_magic = cursor_u32(&cursor) == CHUNK_MAGIC;
    cursor_u32(&cursor);
    size_t head_size = cursor_u32(&cursor);
    return has_magic && head_size <= CHUNK_HEAD_LIMIT ? CHUNK_HEADER_SIZE + head_size : 0;
}

bool chunk_parse(const uint8_t *bytes, size_t size, struct chunk *chunk)
{
    if (size < CHUNK_HEADER_SIZE || !chunk_prefix_size(bytes))
        return false;
    struct cursor cursor = cursor_over(bytes + 4, size - 4);
    chunk->kind = cursor_u32(&cursor);
    chunk->head_size = cursor_u32(&cursor);
    chunk->stored_size = cursor_u32(&cursor);
    chunk->body_size = cursor_u32(&cursor);
    chunk->body_checksum = cursor_u32(&cursor);
    uint32_t checksum = cursor_u32(&cursor);
    chunk->head = (uint8_t *)cursor_bytes(&cursor, chunk->head_size);
    return !cursor.failed && checksum == header_checksum(bytes, chunk->head_size) &&
           chunk->body_size <= CHUNK_BODY_LIMIT &&
           chunk->stored_size <= ZSTD_COMPRESSBOUND(CHUNK_BODY_LIMIT);
}
