#include "base/cache.h"

#include "base/folder.h"
#include "common/deadline.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LIFE_MS = 5 * 60 * 1000,
    ENTRY_MAX = 256 << 10
};

struct cache cache_in(struct arena *arena, const char *parent, long job)
{
    const char *folder =
        parent ? arena_format(arena, "%s/gpu-check-facts.%u", parent, (unsigned)geteuid()) : NULL;
    return (struct cache){job > 0 ? folder : NULL, job};
}

static const char *file_name(struct arena *arena, long job, const char *name)
{
    return arena_format(arena, "%ld.%s", job, name);
}

/* The first line seals the text together with the key and the release. */
static const char *sealed(struct arena *arena, struct cache_key key, const char *text)
{
    return arena_format(arena, "%08x\n%s",
                        text_hash(arena_format(arena, PACKAGE_VERSION " %s %s", key.same, text)),
                        text);
}

/* A file's time is coarser than the clock, and never ahead of it. */
static bool has_expired(const struct folder *folder, const char *name)
{
    int64_t age_ms = unix_ms() - folder_marked(folder, name);
    return age_ms < 0 || age_ms > LIFE_MS;
}

const char *cache_get(struct arena *arena, const struct cache *cache, struct cache_key key)
{
    struct folder folder = folder_open(cache->folder);
    const char *name = file_name(arena, cache->job, key.name);
    const char *entry =
        has_expired(&folder, name) ? NULL : folder_read(arena, &folder, name, ENTRY_MAX, NULL);
    const char *text = entry ? text_after(strchr(entry, '\n'), "\n") : NULL;
    folder_close(&folder);
    return text && text_equal(entry, sealed(arena, key, text)) ? text : NULL;
}

void cache_put(const struct cache *cache, struct cache_key key, const char *text)
{
    if (!cache->folder)
        return;
    struct arena *arena = arena_create();
    mkdir(cache->folder, 0700);
    struct folder folder = folder_open(cache->folder);
    const char *entry = sealed(arena, key, text);
    /* A step that reads it half written finds the seal broken. */
    folder_write(&folder, file_name(arena, cache->job, key.name), O_TRUNC, entry, strlen(entry));
    folder_close(&folder);
    arena_destroy(arena);
}

/* `job` may be 0, for none. */
static void remove_entries(const struct cache *cache, long job)
{
    struct folder folder = folder_open(cache->folder);
    if (!folder.path)
        return;
    struct arena *arena = arena_create();
    struct strings names = folder_list(arena, &folder);
    const char *prefix = file_name(arena, job, "");
    for (size_t i = 0; i < names.count; i++) {
        if (text_starts(names.items[i], prefix) || has_expired(&folder, names.items[i]))
            unlinkat(folder.fd, names.items[i], 0);
    }
    rmdir(folder.path);
    folder_close(&folder);
    arena_destroy(arena);
}

void cache_sweep(const struct cache *cache)
{
    remove_entries(cache, 0);
}

void cache_drop(const struct cache *cache)
{
    remove_entries(cache, cache->job);
}
