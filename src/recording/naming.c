#include "recording/naming.h"

void naming_add_spans(struct recording *recording, struct binaries *binaries,
                      struct progress *progress)
{
}
