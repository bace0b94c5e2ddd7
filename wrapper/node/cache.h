/* A healthy node as one step of a job found it, for the job's next steps: an entry for each set of
 * GPUs. `same` is whatever must be the same for another step to find the same node. */
#ifndef NODE_CACHE_H
#define NODE_CACHE_H

#include "base/cache.h"
#include "facts/node.h"

/* NULL if there is none. Its source is SOURCE_CACHE. */
struct node *node_cache_get(struct arena *arena, const struct cache *cache, const char *same);

/* Keeps a node that NVML has just found flawless, and drops the job's entries for any other. */
void node_cache_put(const struct cache *cache, const char *same, const struct node *node);

#endif
