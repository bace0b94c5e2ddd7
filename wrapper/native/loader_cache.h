/* The loader's answers, for a job's later steps. One holds while no file has changed that it names,
 * nor their folders, those of LD_LIBRARY_PATH, or the loader's own settings. */
#ifndef NATIVE_LOADER_CACHE_H
#define NATIVE_LOADER_CACHE_H

#include "base/cache.h"
#include "base/spawn.h"
#include "native/loader_output.h"

/* From here on this process keeps the answers there, and if `recalls` it also takes them from
 * there. Its findings must then be found again by another process. */
void loader_cache_use(struct cache cache, bool recalls);

/* `loader` is the run that gives the listing, and `output` what it printed. */
bool loader_cache_get(struct arena *arena, const struct spawn *loader, struct listing *listing);
void loader_cache_put(const struct spawn *loader, const char *output,
                      const struct listing *listing);

#endif
