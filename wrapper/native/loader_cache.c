#include "native/loader_cache.h"

#include "base/env.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    ENTRIES_MAX = 256 /* of a job, however many programs it runs */
};

static struct cache job_cache;
static bool recalling;

void loader_cache_use(struct cache cache, bool recalls)
{
    job_cache = cache;
    recalling = recalls;
}

static struct cache_key key_of(struct arena *arena, const struct spawn *loader)
{
    const char *same = arena_format(arena, "%s\n%s\n%s", strings_join(arena, &loader->argv, "\n"),
                                    strings_join(arena, &loader->env, "\n"), loader->cwd);
    return (struct cache_key){arena_format(arena, "loader-%02x", text_hash(same) % ENTRIES_MAX),
                              same};
}

static struct strings deciding_files(struct arena *arena, const struct spawn *loader,
                                     const struct listing *listing)
{
    struct strings paths = STRINGS(arena, "/etc/ld.so.cache", "/etc/ld.so.preload");
    struct strings folders = strings_split(arena, env_get(&loader->env, "LD_LIBRARY_PATH"), ':');
    for (size_t i = 0; i < loader->argv.count; i++)
        strings_add(arena, &paths, loader->argv.items[i]);
    for (size_t i = 0; i < listing->count; i++) {
        if (!listing->items[i].path)
            continue;
        strings_add(arena, &paths, listing->items[i].path);
        strings_add_once(arena, &folders, path_folder(arena, listing->items[i].path));
    }
    for (size_t i = 0; i < folders.count; i++)
        strings_add(arena, &paths, path_join(arena, loader->cwd, folders.items[i]));
    return paths;
}

/* Differs once one of those files is written, replaced, made or removed. */
static long stamp(struct arena *arena, const struct spawn *loader, const struct listing *listing)
{
    struct strings paths = deciding_files(arena, loader, listing);
    struct text all = {.arena = arena};
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status = {0};
        stat(paths.items[i], &status);
        text_format(&all, "%ju %ju %jd %jd.%ld\n", (uintmax_t)status.st_dev,
                    (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                    (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
    return text_hash(text_string(&all));
}

bool loader_cache_get(struct arena *arena, const struct spawn *loader, struct listing *listing)
{
    const char *text = recalling ? cache_get(arena, &job_cache, key_of(arena, loader)) : NULL;
    if (!text)
        return false;
    char *output;
    long kept = strtol(text, &output, 10);
    return loader_parse(arena, output, loader->cwd, listing) &&
           kept == stamp(arena, loader, listing);
}

void loader_cache_put(const struct spawn *loader, const char *output, const struct listing *listing)
{
    if (!job_cache.folder)
        return;
    struct arena *arena = arena_create();
    cache_put(&job_cache, key_of(arena, loader),
              arena_format(arena, "%ld\n%s", stamp(arena, loader, listing), output));
    arena_destroy(arena);
}
