#include "binary/dwarf/lines.h"

#include "base/memory.h"
#include "binary/dwarf/line_program.h"
#include "binary/source/source_path.h"

struct line_table {
    struct line_header header;
    struct source_file *files; /* one for each of the header's; a path is NULL until it is needed */
    line_row_vector rows;      /* by strictly rising address, and no two neighbours alike */
    bool has_header, has_rows;
};

struct sequence {
    uint64_t address;
    size_t first_row;
};

static struct line_table *table_of(struct dwarf_unit *unit)
{
    if (!unit->lines)
        unit->lines = MEMORY_NEW(struct line_table);
    return unit->lines;
}

static struct line_table *with_header(struct dwarf_unit *unit)
{
    unit = unit->skeleton ? unit->skeleton : unit;
    struct line_table *table = table_of(unit);
    if (!table->has_header) {
        line_header_read(unit, &table->header);
        table->files = memory_allocate(table->header.files.count + 1, sizeof(*table->files));
        table->has_header = true;
    }
    return table;
}

void line_table_destroy(struct line_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->header.files.count; i++)
        free((char *)table->files[i].path);
    free(table->files);
    line_header_deinit(&table->header);
    vector_deinit(&table->rows);
    free(table);
}

static const struct source_file *file_at(struct line_table *table, uint64_t index)
{
    const struct line_header *header = &table->header;
    if (index >= header->files.count)
        return NULL;
    struct source_file *file = &table->files[index];
    if (!file->path) {
        const struct listed_file *listed = &header->files.items[index];
        const struct listed_file *folders = header->folders.items;
        bool has_folder = listed->folder && listed->folder < header->folders.count;
        *file = (struct source_file){
            .path =
                source_path_join(header->folders.count ? folders[0].name : NULL,
                                 has_folder ? folders[listed->folder].name : NULL, listed->name),
            .md5 = listed->md5,
            .size = listed->size,
            .modified_time = listed->modified_time};
    }
    return file;
}

const struct source_file *lines_file(struct dwarf_unit *unit, uint64_t number)
{
    struct line_table *table = with_header(unit);
    return file_at(table, number - table->header.first_file);
}

const struct source_file *lines_all_files(struct dwarf_unit *unit, size_t *count)
{
    struct line_table *table = with_header(unit);
    *count = table->header.files.count;
    for (size_t i = 0; i < *count; i++)
        file_at(table, i);
    return table->files;
}

/* Of several rows at one address, the last is the one that its instruction belongs to. */
static void keep_row(line_row_vector *kept, const struct line_row *row)
{
    if (kept->count && vector_last(kept)->address == row->address)
        kept->count--;
    const struct line_row *last = kept->count ? vector_last(kept) : NULL;
    if (!last || last->ends_sequence || row->ends_sequence || last->line != row->line ||
        last->file != row->file || last->discriminator != row->discriminator)
        vector_push(kept, *row);
}

static void index_rows(struct dwarf *dwarf, struct line_table *table)
{
    AUTO(vector_deinit) line_row_vector rows = {0};
    AUTO(vector_deinit) VECTOR(struct sequence) sequences = {0};
    line_program_run(dwarf, &table->header, &rows, NULL);
    for (size_t i = 0; i < rows.count; i++)
        if (!i || rows.items[i - 1].ends_sequence)
            vector_push(&sequences, (struct sequence){rows.items[i].address, i});
    SORT_BY_ADDRESS(&sequences, address);
    vector_for_each(sequence, &sequences) {
        /* Functions that the linker folded into one leave several sequences for the same code. */
        if (table->rows.count && sequence->address < vector_last(&table->rows)->address)
            continue;
        const struct line_row *row = &rows.items[sequence->first_row];
        do
            keep_row(&table->rows, row);
        while (!(row++)->ends_sequence);
    }
    table->has_rows = true;
}

bool lines_find(struct dwarf_unit *unit, uint64_t address, struct source_frame *frame,
                struct address_range *extent)
{
    struct line_table *table = with_header(unit);
    if (!table->has_rows)
        index_rows(unit->file->dwarf, table);
    size_t below = COUNT_AT_OR_BELOW(&table->rows, address, address);
    const struct line_row *row = below ? &table->rows.items[below - 1] : NULL;
    address_range_narrow(extent, row ? row->address : 0,
                         below < table->rows.count ? table->rows.items[below].address : UINT64_MAX);
    if (!row || row->ends_sequence)
        return false;
    frame->file = lines_file(unit, row->file);
    frame->line = row->line;
    frame->discriminator = row->discriminator;
    return true;
}

static void list_rows(struct dwarf_unit *unit, const line_row_vector *rows,
                      source_line_vector *lines)
{
    vector_for_each(row, rows)
        if (!row->ends_sequence)
            vector_push(lines, (struct source_line){{row->address, row[1].address},
                                                    lines_file(unit, row->file),
                                                    row->line,
                                                    row->is_statement});
}

void lines_list(struct dwarf_unit *unit, source_line_vector *lines, source_line_vector *dropped)
{
    struct dwarf *dwarf = unit->file->dwarf;
    const struct line_header *header = &with_header(unit)->header;
    AUTO(vector_deinit) line_row_vector rows = {0}, dropped_rows = {0};
    uint64_t allowance = dwarf->allowance; /* none of these rows is kept */
    line_program_run(dwarf, header, &rows, &dropped_rows);
    dwarf->allowance = allowance;
    list_rows(unit, &rows, lines);
    list_rows(unit, &dropped_rows, dropped);
}
