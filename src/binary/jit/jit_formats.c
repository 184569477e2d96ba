#include "binary/jit/jit_formats.h"

#include "base/cursor.h"
#include "base/text.h"
#include <ctype.h>
#include <string.h>

enum {
    MAP_LINE_LIMIT = 1 << 20,
    RECORD_LIMIT = 1 << 28,
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_SIZE = 40,
    JITDUMP_CYCLE_TIMES = 1,
    RECORD_HEADER_SIZE = 16,
    /* V8 adds this to each line's address, for the ELF header that `perf inject` will put first. */
    V8_LINE_BIAS = 64,
    V8_LOST_BYTES = 16,
};

enum record_kind {
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
    RECORD_LINES = 2
};

static bool parse_hexadecimal(const char **text, uint64_t *number)
{
    const char *start = *text + strspn(*text, " \t");
    char *end = NULL;
    if (!isxdigit((unsigned char)*start))
        return false;
    *number = strtoull(start, &end, 16);
    *text = end;
    return *end == ' ' || *end == '\t';
}

static void parse_map_line(struct jit_table *table, struct buffer *line, uint64_t time)
{
    while (line->size && isspace(line->bytes[line->size - 1]))
        line->size--;
    const char *text = buffer_string(line);
    if (!strncmp(text, "\xef\xbb\xbf", 3))
        text += 3;
    struct jit_entry entry = {.time = time};
    if (!parse_hexadecimal(&text, &entry.address) || !parse_hexadecimal(&text, &entry.size))
        return;
    text += strspn(text, " \t");
    entry.name = jit_table_intern(table, text, strlen(text));
    jit_table_add(table, &entry);
}

size_t perf_map_parse(struct jit_table *table, const uint8_t *bytes, size_t size, uint64_t time)
{
    AUTO(buffer_deinit) struct buffer line = {0};
    size_t done = 0;
    for (const uint8_t *end = NULL; done < size && (end = memchr(bytes + done, '\n', size - done));
         done = (size_t)(end - bytes) + 1) {
        line.size = 0;
        buffer_append(&line, bytes + done, (size_t)(end - bytes) - done);
        parse_map_line(table, &line, time);
    }
    return size - done > MAP_LINE_LIMIT ? size : done;
}

void jitdump_parser_deinit(struct jitdump_parser *parser)
{
    buffer_deinit(&parser->line_record);
    map_deinit(&parser->latest);
}

static size_t parse_header(struct jitdump_parser *parser, struct cursor cursor)
{
    size_t available = cursor_remaining(&cursor);
    if (available < JITDUMP_HEADER_SIZE)
        return 0;
    uint32_t magic = cursor_u32(&cursor);
    cursor.big_endian = parser->big_endian = magic != JITDUMP_MAGIC;
    cursor_u32(&cursor); /* version */
    uint32_t size = cursor_u32(&cursor);
    cursor_bytes(&cursor, 20); /* machine, padding, pid and time */
    parser->cycle_times = cursor_u64(&cursor) & JITDUMP_CYCLE_TIMES;
    parser->failed = (magic != JITDUMP_MAGIC && __builtin_bswap32(magic) != JITDUMP_MAGIC) ||
                     size < JITDUMP_HEADER_SIZE || size > RECORD_LIMIT;
    parser->has_header = !parser->failed && size <= available;
    return parser->has_header ? size : 0;
}

/* V8 calls a function "JS:*name SCRIPT:LINE:COLUMN". Gives the script, or an empty cursor. */
static struct cursor script_of(const char *name)
{
    static const char *const tags[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};
    bool from_v8 = false;
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        from_v8 |= text_starts_with(name, tags[i]);
    const char *space = strstr(name, " /") ? strstr(name, " /") : strrchr(name, ' ');
    const char *column = from_v8 && space ? strrchr(space, ':') : NULL;
    const char *line = column ? memrchr(space, ':', (size_t)(column - space)) : NULL;
    return line ? cursor_over(space + 1, (size_t)(line - space - 1)) : cursor_over(name, 0);
}

/* The V8 of node 20 writes the script's name after freeing it, when its start is overwritten. */
static bool skip_script_name(struct cursor *cursor, const struct cursor *script)
{
    size_t size = cursor_remaining(script), lost = MIN(size, V8_LOST_BYTES);
    return size && size < cursor_remaining(cursor) && !cursor->next[size] &&
           memcmp(cursor->next + lost, script->next + lost, size - lost) == 0 &&
           cursor_bytes(cursor, size + 1);
}

static bool is_printable(const char *text)
{
    bool printable = *text;
    while (printable && *text) {
        uint32_t character = text_next_character(&text);
        printable = character >= ' ' && character != TEXT_INVALID;
    }
    return printable;
}

/* The name of the file that a line is in. `file` holds that of the line before. */
static void read_file_name(struct jit_table *table, struct cursor *cursor,
                           const struct cursor *script, uint32_t *file)
{
    if (skip_script_name(cursor, script)) {
        *file = jit_table_intern(table, (const char *)script->next, cursor_remaining(script));
        return;
    }
    const char *name = cursor_string(cursor);
    if (cursor_remaining(script) && !is_printable(name))
        cursor_fail(cursor);
    else if (strcmp(name, "\xff") != 0) /* which means the same file again */
        *file = jit_table_intern(table, name, strlen(name));
}

static void add_lines(struct jitdump_parser *parser, struct jit_table *table,
                      struct jit_entry *entry, const char *name)
{
    struct cursor cursor = cursor_over(parser->line_record.bytes, parser->line_record.size);
    cursor.big_endian = parser->big_endian;
    parser->line_record.size = 0;
    if (cursor_u64(&cursor) != entry->address)
        return;
    struct cursor script = script_of(name);
    uint64_t start = entry->address + (cursor_remaining(&script) ? V8_LINE_BIAS : 0);
    entry->first_line = (uint32_t)table->lines.count;
    uint32_t file = jit_table_intern(table, "", 0);
    for (uint64_t count = cursor_u64(&cursor); count && !cursor.failed && !table->full; count--) {
        uint64_t offset = cursor_u64(&cursor) - start;
        uint32_t line = cursor_u32(&cursor);
        cursor_u32(&cursor); /* discriminator */
        read_file_name(table, &cursor, &script, &file);
        if (offset < entry->size)
            vector_push(&table->lines, (struct jit_line){(uint32_t)offset, file, line});
    }
    /* With some lines missing, the ones before them would claim their code. */
    if (cursor.failed)
        table->lines.count = entry->first_line;
    entry->line_count = (uint32_t)table->lines.count - entry->first_line;
}

static void add_entry(struct jitdump_parser *parser, struct jit_table *table,
                      const struct jit_entry *entry)
{
    size_t count = table->entries.count;
    jit_table_add(table, entry);
    if (table->entries.count > count)
        map_at(&parser->latest, entry->address)->value = table->entries.count;
}

static void parse_load(struct jitdump_parser *parser, struct jit_table *table, struct cursor body,
                       uint64_t time)
{
    struct jit_entry entry = {.time = time};
    cursor_bytes(&body, 16); /* pid, tid and a second copy of the address */
    entry.address = cursor_u64(&body);
    entry.size = cursor_u64(&body);
    cursor_u64(&body); /* serial number */
    const char *name = cursor_string(&body);
    if (body.failed)
        return;
    entry.name = jit_table_intern(table, name, strlen(name));
    add_lines(parser, table, &entry, name);
    add_entry(parser, table, &entry);
}

static void parse_move(struct jitdump_parser *parser, struct jit_table *table, struct cursor body,
                       uint64_t time)
{
    cursor_bytes(&body, 16);
    uint64_t from = cursor_u64(&body), to = cursor_u64(&body);
    uint64_t old = map_value(&parser->latest, from);
    if (body.failed || !old)
        return;
    struct jit_entry moved = table->entries.items[old - 1];
    moved.address = to;
    moved.time = time;
    add_entry(parser, table, &moved);
}

size_t jitdump_parse(struct jitdump_parser *parser, struct jit_table *table, const uint8_t *bytes,
                     size_t size, uint64_t time)
{
    size_t done = parser->has_header ? 0 : parse_header(parser, cursor_over(bytes, size));
    while (parser->has_header && !parser->failed && size - done >= RECORD_HEADER_SIZE) {
        struct cursor cursor = cursor_over(bytes + done, size - done);
        cursor.big_endian = parser->big_endian;
        uint32_t kind = cursor_u32(&cursor), record_size = cursor_u32(&cursor);
        uint64_t stamp = cursor_u64(&cursor), made = parser->cycle_times ? time : stamp;
        parser->failed = record_size < RECORD_HEADER_SIZE || record_size > RECORD_LIMIT;
        if (parser->failed || record_size > size - done)
            break;
        struct cursor body = cursor_split(&cursor, record_size - RECORD_HEADER_SIZE);
        if (kind == RECORD_LOAD) {
            parse_load(parser, table, body, made);
        } else if (kind == RECORD_MOVE) {
            parse_move(parser, table, body, made);
        } else if (kind == RECORD_LINES) {
            parser->line_record.size = 0;
            buffer_append(&parser->line_record, body.next, cursor_remaining(&body));
        }
        done += record_size;
    }
    return done;
}
