#include "capture/trace/translate/code/cached_modules.h"

void cached_modules_init(struct cached_modules *modules)
{
    *modules = (struct cached_modules){0};
    vector_push(&modules->all, (struct cached_module){CACHED_CHANGED});
}

void cached_modules_deinit(struct cached_modules *modules)
{
    vector_for_each(module, &modules->all)
        cached_module_drop(module);
    vector_deinit(&modules->all);
}

void cached_modules_copy(struct cached_modules *modules, const struct cached_modules *original)
{
    cached_modules_deinit(modules);
    modules->last = original->last;
    vector_for_each(module, &original->all) {
        struct cached_module copy = *module;
        copy.sites = (u32_vector){0};
        copy.relocations = (relocation_vector){0};
        copy.pages = (page_copy_vector){0};
        vector_append(&copy.sites, &module->sites);
        vector_append(&copy.relocations, &module->relocations);
        vector_for_each(page, &module->pages)
            page_copy_vector_add(&copy.pages, page->offset, page->bytes);
        vector_push(&modules->all, copy);
    }
}

void cached_module_drop(struct cached_module *module)
{
    vector_deinit(&module->sites);
    vector_deinit(&module->relocations);
    page_copy_vector_deinit(&module->pages);
    *module = (struct cached_module){CACHED_DROPPED, .site_count = module->site_count};
}

void cached_modules_clear(struct cached_modules *modules)
{
    vector_for_each(module, &modules->all) {
        if (module->state == CACHED_ABSENT)
            cached_module_drop(module);
        module->sites.count = module->relocations.count = module->site_count = 0;
    }
}

bool cached_modules_change(struct cached_modules *modules, uint64_t start, uint64_t end)
{
    bool found = false;
    vector_for_each(module, &modules->all) {
        if (cached_module_is_mapped(module) && start < module->start + module->size &&
            end > module->start) {
            module->state = CACHED_CHANGED;
            found = true;
        }
    }
    return found;
}

void cached_modules_seek(struct cached_modules *modules, uint64_t address)
{
    uint64_t start = 0, end = UINT64_MAX, difference = 0;
    for (size_t i = 1; i < modules->all.count && !difference; i++) {
        const struct cached_module *module = &modules->all.items[i];
        if (!cached_module_is_mapped(module))
            continue;
        if (address < module->start) {
            end = MIN(end, module->start);
        } else if (address - module->start >= module->size) {
            start = MAX(start, module->start + module->size);
        } else {
            start = module->start;
            end = start + module->size;
            difference = ((uint64_t)PORTABLE_TAG << 48 | i << 32) - start;
        }
    }
    modules->last.start = start;
    modules->last.size = end - start;
    modules->last.difference = difference;
}
