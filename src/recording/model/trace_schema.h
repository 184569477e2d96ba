/* The columns of a trace's tables, for schema.h. */
#pragma once

#include "recording/model/column.h"

/* For the tables from TABLE_FIRST_TRACE on. NULL if this version has no such table. */
const struct table_schema *trace_schema_of(unsigned table);
