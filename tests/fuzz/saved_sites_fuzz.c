/* What is saved of a program's translations, behind its signature and hash. */
#include "base/memory.h"
#include "capture/trace/translate/code/saved_sites.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#if defined(__x86_64__)
/* Gives the number of sites, and appends the file that they would be saved as. */
static size_t read_and_write(const struct buffer *file, struct buffer *copy)
{
    AUTO(known_sites_deinit) struct known_sites known;
    AUTO(placements_deinit) struct placements placements = {0};
    known_sites_init(&known);
    program_id program = known_sites_add_program(&known, 0);
    saved_sites_read(&known, &placements, program, file->bytes, file->size);
    AUTO_FREE bool *ran = memory_allocate(known.sites.count, sizeof(bool));
    vector_for_each(site, &known.sites)
        site->is_news = site->asked_for = true;
    saved_sites_write(&known, &placements, program, ran, copy);
    return known.programs.items[program].order.count;
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
#if defined(__x86_64__)
    AUTO(buffer_deinit) struct buffer file = {0};
    AUTO(buffer_deinit) struct buffer copy = {0};
    AUTO(buffer_deinit) struct buffer second_copy = {0};
    buffer_append(&file, SAVED_SIGNATURE, sizeof(SAVED_SIGNATURE));
    buffer_append_number(&file, hash_bytes(bytes, size), sizeof(uint64_t));
    buffer_append(&file, bytes, size);
    size_t count = read_and_write(&file, &copy);
    if (count && read_and_write(&copy, &second_copy) != count)
        abort();
#endif
    return 0;
}
