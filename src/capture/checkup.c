#include "capture/checkup.h"

#include "base/memory.h"

void finding_vector_deinit(finding_vector *findings)
{
    vector_for_each(finding, findings) {
        free(finding->detail);
        free(finding->remedy);
    }
    vector_deinit(findings);
}

void finding_add(finding_vector *findings, const char *topic, enum verdict verdict,
                 const char *remedy, const char *detail_format, ...)
{
    va_list arguments;
    va_start(arguments, detail_format);
    char *detail = string_format_list(detail_format, arguments);
    va_end(arguments);
    vector_push(findings,
                (struct finding){topic, verdict, detail, remedy ? string_copy(remedy) : NULL});
}
