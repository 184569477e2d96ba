/* Debug information is not read yet: every binary is taken to have none. */
#include "binary/dwarf/dwarf.h"
#include "binary/go_table.h"
void dwarf_destroy(struct dwarf *dwarf)
{
}
struct go_table *go_table_of(struct binary *binary)
{
    return NULL;
}
void go_table_destroy(struct go_table *table)
{
}
bool go_table_function(const struct go_table *table, size_t index, struct symbol *symbol)
{
    return false;
}
bool binary_source_at(struct binary *binary, uint64_t address, struct source_place *place)
{
    place->extent = (struct address_range){0, UINT64_MAX};
    place->depth = 0;
    return false;
}
size_t binary_unit_count(struct binary *binary)
{
    return 0;
}
const char *binary_unit_name(struct binary *binary, size_t unit)
{
    return "";
}
const struct source_file *binary_unit_files(struct binary *binary, size_t unit, size_t *count)
{
    *count = 0;
    return NULL;
}
void binary_unit_lines(struct binary *binary, size_t unit, source_line_vector *lines)
{
}
void binary_unit_functions(struct binary *binary, size_t unit, source_instance_vector *instances)
{
}
