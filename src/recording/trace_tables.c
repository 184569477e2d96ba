#include "recording/trace_tables.h"

#include "recording/schema.h"

const struct table_schema *trace_schema_of(unsigned table)
{
    return NULL;
}

struct error *trace_tables_check(const struct recording *recording)
{
    return NULL;
}
