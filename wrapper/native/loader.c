#include "native/loader.h"

#include "base/env.h"
#include "base/spawn.h"
#include "native/binary.h"
#include "native/loader_cache.h"
#include "native/search.h"

#include <link.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SYSTEM_PROGRAM "/bin/sh"

enum {
    FIRST_USER_ID = 1000
};

/* An ELF file may name any program as its interpreter. Only glibc's loader is known to list
 * without running, and only one that no ordinary user could have written is believed to be it. */
static bool is_trusted_loader(struct arena *arena, const char *path)
{
    struct stat status;
    struct binary loader;
    if (*path != '/' || stat(path, &status) != 0 || status.st_uid >= FIRST_USER_ID ||
        status.st_mode & S_IWOTH || !binary_read_links(arena, ROOT_HOST, path, &loader))
        return false;
    return text_starts(loader.links.soname, "ld-linux") ||
           text_starts(loader.links.soname, "ld64.so");
}

/* The first object is this program. */
static int find_own_loader(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type ==
            PT_INTERP) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            *(const char **)path = (const char *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    }
    return 1;
}

static const char *choose_loader(struct arena *arena, const struct binary *executable,
                                 struct error *error)
{
    const char *ours = NULL;
    dl_iterate_phdr(find_own_loader, (void *)&ours);
    const char *path = executable->links.interpreter ? executable->links.interpreter : ours;
    if (path && (text_equal(path, ours) || is_trusted_loader(arena, path)))
        return path;
    error_set(error, ERROR_SYSTEM, "%s: its libraries are unknown: %s is not a system loader",
              executable->path ? executable->path : SYSTEM_PROGRAM,
              path ? path : "its interpreter");
    return NULL;
}

/* Only what steers the search. LD_AUDIT and LD_WARN would run code, and LD_DEBUG write files. */
static struct strings loader_env(struct arena *arena, const struct loader_query *query)
{
    static const char *const kept[] = {"LD_LIBRARY_PATH", "LD_HWCAP_MASK", "GLIBC_TUNABLES"};
    struct strings env = STRINGS(arena, "LD_TRACE_LOADED_OBJECTS=1");
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        env_set(arena, &env, kept[i], env_get(&query->command->env, kept[i]));
    const char *preload = env_get(&query->command->env, "LD_PRELOAD");
    env_set(arena, &env, "LD_PRELOAD",
            arena_format(arena, "%s:%s", preload ? preload : "",
                         strings_join(arena, &query->preload, ":")));
    return env;
}

static bool run_loader(struct arena *arena, const struct spawn *loader, struct listing *listing,
                       struct error *error)
{
    int status = 0;
    const char *output = spawn_collect(arena, loader, &status, error);
    if (!output)
        return false;
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 0 ||
        !loader_parse(arena, output, loader->cwd, listing))
        return error_set(error, ERROR_SYSTEM,
                         "%s: the loader cannot list its libraries; one may be damaged (try ldd)",
                         loader->argv.items[1]);
    loader_cache_put(loader, output, listing);
    return true;
}

bool loader_list(struct arena *arena, const struct loader_query *query, struct listing *listing,
                 struct error *error)
{
    const struct binary *executable = query->executable;
    const char *path = query->path ? query->path : executable->path;
    *listing = (struct listing){0};
    if (!query->path && executable->links.needed.count == 0)
        return true; /* the loader crashes on a static executable */
    if (root_is_image(query->command->root)) {
        *listing = search_libraries(arena, query);
        return true;
    }
    if (!root_is_host(query->command->root))
        return error_set(error, ERROR_SYSTEM,
                         "%s: its libraries are unknown: it is inside a container", path);
    if (executable->links.has_audit || env_get(&query->command->env, "LD_AUDIT"))
        return error_set(error, ERROR_SYSTEM,
                         "%s: its libraries are unknown: an audit library chooses them", path);
    const char *loader = choose_loader(arena, executable, error);
    if (!loader)
        return false;

    const char *cwd = query->command->cwd;
    struct spawn spawn = {.path = loader,
                          .argv = STRINGS(arena, loader, path),
                          .env = loader_env(arena, query),
                          .cwd = cwd && root_has_folder(arena, ROOT_HOST, cwd) ? cwd : "/",
                          .deadline = query->deadline};
    if (loader_cache_get(arena, &spawn, listing) || run_loader(arena, &spawn, listing, error))
        return true;
    *listing = (struct listing){0};
    return false;
}

const char *loader_neutral_file(const struct program *program)
{
    const struct library *libc = program_library(program, "libc.so.");
    return libc && libc->path ? libc->path : SYSTEM_PROGRAM;
}
