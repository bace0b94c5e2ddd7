#include "native/opened.h"

#include "base/env.h"
#include "common/deadline.h"
#include "native/binary.h"
#include "native/loader.h"
#include "native/nvrtc.h"

#include <ctype.h>
#include <string.h>

enum {
    FOLDERS_MAX = 8
};

struct opened_file {
    const char *path; /* as it was found */
    struct binary binary;
    bool required;
};

struct opened_search {
    struct arena *arena;
    const struct opened_query *query;
    struct gpu_package *package;
    struct opened_file files[OPENED_MAX];
    size_t count;
    struct listing listing;
    bool unlisted; /* the loader could not say */
};

static bool is_frameworks(const struct opened_search *search, const char *name)
{
    const struct strings *starts = &search->query->framework_libraries;
    for (size_t i = 0; i < starts->count; i++) {
        if (text_starts(path_name(name), starts->items[i]))
            return true;
    }
    return false;
}

static bool is_to_be_read(const struct opened_search *search, const char *name)
{
    return library_role(name) == LIBRARY_OWN && !library_is_common(name) &&
           !library_is_other_gpu_api(path_name(name)) && !is_frameworks(search, name);
}

static void add_file(struct opened_search *search, const char *path, bool required)
{
    struct root root = search->query->program->root;
    struct error error;
    if (!is_to_be_read(search, path))
        return;
    for (size_t i = 0; i < search->count; i++) {
        if (text_equal(search->files[i].path, path))
            return;
    }
    if (search->count == OPENED_MAX || deadline_left(search->query->deadline) == 0) {
        search->package->trouble = arena_format(
            search->arena, "its libraries are past the limit of %d, or the deadline", OPENED_MAX);
        return;
    }
    struct opened_file *file = &search->files[search->count];
    *file = (struct opened_file){.path = path, .required = required};
    if (!binary_read(search->arena, root, path, search->query->enough, &file->binary, &error))
        search->package->trouble = arena_copy(search->arena, error.text);
    else if (file->binary.links.loadable)
        search->count++;
}

static bool needs_loader(const struct opened_search *search, const struct binary *binary)
{
    for (size_t i = 0; i < binary->links.needed.count; i++) {
        const char *name = binary->links.needed.items[i];
        enum library_role role = library_role(name);
        if (is_to_be_read(search, name) || role == LIBRARY_RUNTIME || role == LIBRARY_VENDOR)
            return true;
    }
    return false;
}

static void ask_loader(struct opened_search *search, const struct loader_query *query)
{
    struct listing listing;
    struct error error;
    if (!loader_list(search->arena, query, &listing, &error)) {
        search->unlisted = true;
        search->package->trouble = arena_copy(search->arena, error.text);
    }
    for (size_t i = 0; i < listing.count; i++)
        *ARENA_APPEND(search->arena, search->listing.items, search->listing.count) =
            listing.items[i];
}

/* As libraries of the program, whose run path they inherit. One question serves them all. */
static void list_from(struct opened_search *search, size_t first)
{
    const struct opened_query *opened = search->query;
    const struct loader_query plain = {.executable = &opened->program->executable,
                                       .command = opened->command,
                                       .deadline = opened->deadline};
    struct loader_query together = plain;
    for (size_t i = first; i < search->count; i++) {
        struct loader_query alone = plain;
        alone.path = search->files[i].path;
        if (!needs_loader(search, &search->files[i].binary))
            continue;
        /* LD_PRELOAD cannot name such a path, and a static program takes none. */
        if (strpbrk(alone.path, " :$") || plain.executable->links.needed.count == 0)
            ask_loader(search, &alone);
        else
            strings_add(search->arena, &together.preload, alone.path);
    }
    if (together.preload.count > 0)
        ask_loader(search, &together);
}

/* Where `file` gets a library that it needs, or NULL. A program that opens back ends points the
 * loader to their folder. */
static const char *path_of(const struct opened_search *search, const struct opened_file *file,
                           const char *name)
{
    const struct opened_query *query = search->query;
    for (size_t i = 0; i < search->listing.count; i++) {
        const struct library *library = &search->listing.items[i];
        if (library->path && text_equal(library->name, path_name(name)))
            return library->path;
    }
    for (size_t i = 0; i < search->count; i++) {
        if (text_equal(search->files[i].binary.links.soname, name))
            return search->files[i].path;
    }
    const char *supplied = query->supply ? query->supply(query->context, name) : NULL;
    const char *beside = path_join(search->arena, path_folder(search->arena, file->path), name);
    if (supplied)
        return supplied;
    return root_has_file(search->arena, query->program->root, beside) ? beside : NULL;
}

static void follow(struct opened_search *search, const struct opened_file *file)
{
    const struct strings *needed = &file->binary.links.needed;
    for (size_t i = 0; i < needed->count; i++) {
        const char *name = needed->items[i];
        const char *path = is_to_be_read(search, name) ? path_of(search, file, name) : NULL;
        if (path)
            add_file(search, path, file->required);
        else if (is_to_be_read(search, name) && !search->package->trouble)
            search->package->trouble =
                arena_format(search->arena, "%s is not found for %s", name, path_name(file->path));
    }
}

static bool is_kept(const struct gpu_package *package, const char *real)
{
    for (size_t i = 0; i < package->library_count; i++) {
        if (text_equal(package->libraries[i].binary.path, real))
            return true;
    }
    return false;
}

static void keep(struct opened_search *search, const struct opened_file *file)
{
    struct arena *arena = search->arena;
    struct gpu_package *package = search->package;
    struct package_library library = {.binary = file->binary, .required = file->required};
    const struct strings *needed = &file->binary.links.needed;
    strings_add(arena, &package->files, file->path);
    for (size_t i = 0; i < needed->count; i++) {
        const char *name = needed->items[i];
        enum library_role role = library_role(name);
        bool frameworks = is_frameworks(search, name);
        library.links_framework |= frameworks;
        if (role == LIBRARY_VENDOR && !library.vendor)
            library.vendor = name;
        if (library_is_other_gpu_api(name))
            package->other_api = name;
        if ((role == LIBRARY_VENDOR || role == LIBRARY_RUNTIME) && !search->unlisted &&
            !path_of(search, file, name))
            strings_add(arena, &library.missing, name);
    }
    if (file->binary.offloads && !file->binary.offloaded)
        package->other_api = "OpenMP";
    if (!binary_uses_cuda(&file->binary) && !library.vendor && !library.links_framework)
        return;
    const char *compiler = nvrtc_needed(&file->binary);
    if (compiler)
        library.binary.nvrtc =
            nvrtc_identify(arena, file->binary.root, path_of(search, file, compiler));
    size_t kept = package->library_count;
    library.binary.path =
        root_resolve_near(arena, file->binary.root, file->path,
                          kept > 0 ? package->libraries[kept - 1].binary.path : NULL);
    if (!is_kept(package, library.binary.path))
        *ARENA_APPEND(arena, package->libraries, package->library_count) = library;
}

static void read_files(struct opened_search *search, const struct strings *paths, bool required)
{
    size_t first = search->count;
    for (size_t i = 0; i < paths->count; i++) {
        /* Half of the limit is left for the libraries behind them. */
        if (search->count - first < OPENED_MAX / 2)
            add_file(search, paths->items[i], required);
        else
            search->package->trouble = "it has more libraries than are read";
    }
    list_from(search, first);
    for (size_t i = first; i < search->count; i++)
        follow(search, &search->files[i]);
}

void opened_read(struct arena *arena, const struct opened_query *query, struct gpu_package *package)
{
    struct opened_search *search = arena_alloc(arena, sizeof *search);
    struct strings linked = {0};
    struct strings backends = {0};
    search->arena = arena;
    search->query = query;
    search->package = package;
    read_files(search, &query->required, true);
    read_files(search, &query->optional, false);
    for (size_t i = 0; i < search->count; i++)
        strings_add(arena, &linked, search->files[i].path);
    opened_find_backends(arena, query->program->root, &query->command->env, &linked, &backends);
    read_files(search, &backends, false);
    for (size_t i = 0; i < search->count; i++)
        keep(search, &search->files[i]);
}

struct backend_folder {
    const char *path;
    struct strings names; /* of its back ends */
};

/* Each folder is listed once. NULL past the limit. */
static const struct backend_folder *backends_in(struct arena *arena, struct root root,
                                                const char *path, struct backend_folder *folders)
{
    size_t at = 0;
    while (at < FOLDERS_MAX && folders[at].path && !text_equal(folders[at].path, path))
        at++;
    if (at == FOLDERS_MAX || folders[at].path)
        return at < FOLDERS_MAX ? &folders[at] : NULL;
    struct strings names = root_list(arena, root, path);
    folders[at].path = path;
    for (size_t i = 0; i < names.count; i++) {
        if (library_is_backend(names.items[i]) && text_ends(names.items[i], ".so"))
            strings_add(arena, &folders[at].names, names.items[i]);
    }
    return &folders[at];
}

/* libOpenMM has OPENMM_PLUGIN_DIR. */
static const char *plugin_folder(struct arena *arena, const struct strings *env, const char *folder,
                                 const char *stem)
{
    char *variable = arena_format(arena, "%s_PLUGIN_DIR", stem + strlen("lib"));
    for (char *at = variable; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    const char *named = env_get(env, variable);
    return named ? named : path_join(arena, folder, "plugins");
}

void opened_find_backends(struct arena *arena, struct root root, const struct strings *env,
                          const struct strings *paths, struct strings *backends)
{
    struct backend_folder folders[FOLDERS_MAX] = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *name = path_name(paths->items[i]);
        const char *stem = arena_copy_bytes(arena, name, strcspn(name, "."));
        const char *own = path_folder(arena, paths->items[i]);
        if (!text_starts(stem, "lib") || strlen(stem) < strlen("libabc") || library_is_common(name))
            continue;
        const char *places[] = {own, plugin_folder(arena, env, own, stem)};
        for (size_t p = 0; p < COUNT_OF(places); p++) {
            const struct backend_folder *folder = backends_in(arena, root, places[p], folders);
            for (size_t k = 0; folder && k < folder->names.count; k++) {
                const char *rest = text_after(folder->names.items[k], stem);
                if (rest && *rest != '.' && !islower((unsigned char)*rest))
                    strings_add_once(arena, backends,
                                     path_join(arena, folder->path, folder->names.items[k]));
            }
        }
    }
}
