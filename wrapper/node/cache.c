#include "node/cache.h"

#include "base/json.h"
#include "node/record.h"

static struct cache_key key_of(struct arena *arena, const char *same)
{
    return (struct cache_key){arena_format(arena, "%08x", text_hash(same)), same};
}

struct node *node_cache_get(struct arena *arena, const struct cache *cache, const char *same)
{
    const char *json = cache->folder ? cache_get(arena, cache, key_of(arena, same)) : NULL;
    struct node *node = arena_alloc(arena, sizeof *node);
    if (!json || !node_unpack(arena, json_loads(json, 0, NULL), node))
        return NULL;
    node->source = SOURCE_CACHE;
    return node;
}

/* MIG slices can be remade while a job runs, and the kernel driver's list does not show that. */
static bool is_flawless(const struct node *node)
{
    bool flawless = node->state == DRIVER_WORKING && node->source == SOURCE_DRIVER;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        flawless &= !gpu->lost && !gpu->uncorrected_ecc && !gpu->remap_failed &&
                    !gpu->remap_pending && !gpu->fabric_trouble && !gpu->mig;
    return flawless;
}

static const char *lasting_json(struct arena *arena, const struct node *node)
{
    struct node lasting = *node;
    lasting.gpus = arena_array(arena, node->gpu_count, sizeof *lasting.gpus);
    for (size_t i = 0; i < node->gpu_count; i++) {
        lasting.gpus[i] = node->gpus[i];
        lasting.gpus[i].process_count = 0;
        lasting.gpus[i].memory_used_mib = 0;
    }
    return json_take_text(arena, node_pack(&lasting), false);
}

void node_cache_put(const struct cache *cache, const char *same, const struct node *node)
{
    if (!cache->folder || !is_flawless(node)) {
        cache_drop(cache);
        return;
    }
    struct arena *arena = arena_create();
    cache_put(cache, key_of(arena, same), lasting_json(arena, node));
    cache_sweep(cache);
    arena_destroy(arena);
}
