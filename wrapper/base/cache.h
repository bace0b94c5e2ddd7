/* What one step of a job has learnt, for the job's next steps on the node: small files in a folder
 * of the user's own under temp_folder. An entry is good for a pass, and never for a finding. */
#ifndef BASE_CACHE_H
#define BASE_CACHE_H

#include "base/arena.h"

struct cache {
    const char *folder; /* NULL if there is no cache; the functions below then do nothing */
    long job;
};

struct cache_key {
    const char *name; /* of the file; an entry replaces any other of that name */
    const char *same; /* whatever must be the same for the entry to hold */
};

/* `parent` may be NULL. */
struct cache cache_in(struct arena *arena, const char *parent, long job);

/* NULL unless the entry is whole, has that key and has not expired. */
const char *cache_get(struct arena *arena, const struct cache *cache, struct cache_key key);

void cache_put(const struct cache *cache, struct cache_key key, const char *text);

/* Drops the entries of any job that have expired. */
void cache_sweep(const struct cache *cache);

/* Drops those, and all of this job's. */
void cache_drop(const struct cache *cache);

#endif
