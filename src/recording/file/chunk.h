/*
 * The container: a file header, then chunks. A chunk has a small `head`, stored as it is, and a
 * compressed body, each under a checksum. docs/format.md gives the bytes.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

/* The file header is the magic, then the version and the oldest reader's version, 32 bits each. The
 * trailer of a finished file is the offset of its index, then its own magic. */
#define FILE_MAGIC \
    "\x89" \
    "FOOTFALL\r\n\x1a"
#define TRAILER_MAGIC "FOOT.END"

enum {
    FILE_MAGIC_SIZE = 12,
    FILE_HEADER_SIZE = 20,
    FILE_TRAILER_SIZE = 16,
    FORMAT_VERSION = 1
};

/* Stored: the values never change. A reader skips kinds that it does not know. */
enum chunk_kind {
    CHUNK_TABLES = 1,  /* rows */
    CHUNK_INDEX = 2,   /* where every chunk is; it ends a finished recording */
    CHUNK_TRACE = 3,   /* a piece of one thread's log */
    CHUNK_TOTALS = 4,  /* the sums of some of those pieces */
    CHUNK_TIMINGS = 5, /* the timed calls and system calls in such a piece */
};

enum {
    CHUNK_HEADER_SIZE = 28,
    CHUNK_HEAD_LIMIT = 1 << 16,
    CHUNK_BODY_LIMIT = 1 << 28, /* before compression */
};

struct chunk {
    uint32_t kind;
    uint32_t head_size, stored_size, body_size, body_checksum;
    uint64_t offset; /* of its header in the file */
    uint8_t *head;   /* owned by the list that the chunk is in */
};

typedef VECTOR(struct chunk) chunk_vector;

/* An open recording file, and its chunks other than tables and the index, in the file's order. */
struct chunk_file {
    int descriptor; /* -1 if there is no file */
    char *name;
    chunk_vector chunks;
};

void chunk_file_deinit(struct chunk_file *file);
void chunk_vector_deinit(chunk_vector *chunks);

/* Replaces the contents of `body` with the chunk's, checked and decompressed. Any number of
 * threads may call it at once. */
MUST_CHECK struct error *chunk_read_body(const struct chunk_file *file, const struct chunk *chunk,
                                         struct buffer *body);

/* Compresses chunks. Each thread that does so needs its own. */
struct chunk_packer;

struct chunk_packer *chunk_packer_create(int zstd_level);
void chunk_packer_destroy(struct chunk_packer *packer);

/* For logs, which repeat at long distances. */
void chunk_packer_favour_long_matches(struct chunk_packer *packer);

/* Replaces the contents of `packed` with a whole chunk, as it is stored. */
void chunk_pack(struct chunk_packer *packer, enum chunk_kind kind, const void *head,
                size_t head_size, const void *body, size_t body_size, struct buffer *packed);

/* Reads a header and the head after it into `chunk`, whose `head` then points into `bytes`. False
 * if they are not whole or fail their checksum. */
bool chunk_parse(const uint8_t *bytes, size_t size, struct chunk *chunk);

static inline uint64_t chunk_stored_size(const struct chunk *chunk)
{
    return (uint64_t)CHUNK_HEADER_SIZE + chunk->head_size + chunk->stored_size;
}

/* The size of a header and its head together, or 0 if these bytes are no header. */
size_t chunk_prefix_size(const uint8_t header[CHUNK_HEADER_SIZE]);

/* "FILE is damaged at byte OFFSET: WHAT" */
ERROR_RESULT struct error *chunk_damage(const struct chunk_file *file, uint64_t offset,
                                        const char *what);
