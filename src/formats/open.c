#include "formats/open.h"

#include "recording/naming.h"
#include "recording/reader.h"
#include <errno.h>
#include <fcntl.h>

struct error *formats_open(const char *path, const struct open_options *options,
                           struct recording **recording)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_errno(errno, "cannot open %s", path);
    TRY(reader_open(descriptor, path, recording));
    if (!((*recording)->info.flags & RECORDING_NAMED))
        naming_add_spans(*recording, options->binaries, options->progress);
    return NULL;
}

struct error *formats_open_merged(char *const *paths, size_t count,
                                  const struct open_options *options, struct recording **recording)
{
    if (count != 1)
        return error_usage("give one file");
    return formats_open(paths[0], options, recording);
}
