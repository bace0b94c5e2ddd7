#include "base/root.h"

#include "base/file.h"
#include "base/squash.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40 /* the kernel's */
};

/* Where a file is kept. With neither, there is no such file. */
struct place {
    const char *path; /* by which a process of ours reaches it */
    struct squash_node *packed;
};

bool root_is_host(struct root root)
{
    return !root.folder && !root.tree;
}

bool root_is_image(struct root root)
{
    return root.tree != NULL;
}

/* What follows `folder` in `path`, or NULL if it lies outside. */
static const char *within(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    return rest && (*rest == '/' || !*rest) ? rest : NULL;
}

/* `real` has no link, except perhaps as its last part. A later bind covers an earlier one. */
static struct place place_of(struct arena *arena, struct root root, const char *real)
{
    const struct tree *tree = root.tree;
    for (size_t i = tree ? tree->bind_count : 0; i-- > 0;) {
        const char *rest = within(real, tree->binds[i].inside);
        if (rest)
            return (struct place){.path =
                                      arena_format(arena, "%s%s", tree->binds[i].outside, rest)};
    }
    if (root_is_host(root))
        return (struct place){.path = real};
    if (!tree || tree->sandbox)
        return (struct place){
            .path = arena_format(arena, "%s%s", tree ? tree->sandbox : root.folder, real)};
    struct strings parts = strings_split(arena, real, '/');
    struct squash_node *node = tree->packed;
    for (size_t i = 0; node && i < parts.count; i++)
        node = *parts.items[i] ? squash_child(node, parts.items[i]) : node;
    return (struct place){.packed = node};
}

/* Part by part, since the kernel would take an absolute link from our own root. Parts that do not
 * exist are kept as they are, and those of `known`, a real path or NULL, are no links. NULL for a
 * loop. */
static const char *follow_links(struct arena *arena, struct root root, const char *rest,
                                const char *known)
{
    const char *done = "";
    for (int links = 0; *(rest += strspn(rest, "/"));) {
        const char *part = arena_copy_bytes(arena, rest, strcspn(rest, "/"));
        rest += strlen(part);
        if (text_equal(part, "..") && *done)
            done = arena_copy_bytes(arena, done, (size_t)(strrchr(done, '/') - done));
        if (TEXT_IS(part, ".", ".."))
            continue;
        const char *next = arena_format(arena, "%s/%s", done, part);
        struct place place = within(known, next) ? (struct place){0} : place_of(arena, root, next);
        const char *link = place.packed ? squash_link(arena, place.packed)
                           : place.path ? path_link(arena, place.path)
                                        : NULL;
        if (!link) {
            done = next;
            continue;
        }
        if (++links > LINKS_MAX)
            return NULL;
        done = *link == '/' ? "" : done;
        rest = arena_format(arena, "%s/%s", link, rest);
    }
    return *done ? done : "/";
}

static struct place find(struct arena *arena, struct root root, const char *path)
{
    if (root_is_host(root) || !path)
        return (struct place){.path = path};
    const char *real = follow_links(arena, root, path, NULL);
    return real ? place_of(arena, root, real) : (struct place){0};
}

/* 0 if it does not exist. */
static mode_t mode_of(struct place place)
{
    struct stat status;
    if (place.packed)
        return squash_mode(place.packed);
    return place.path && stat(place.path, &status) == 0 ? status.st_mode : 0;
}

/* "" names no file. */
static const char *reachable(struct place place)
{
    return place.path ? place.path : "";
}

const char *root_locate(struct arena *arena, struct root root, const char *path)
{
    return path ? reachable(find(arena, root, path)) : NULL;
}

/* An error names the path as the job knows it. */
static void retell(struct arena *arena, const char *located, const char *path, struct error *error)
{
    const char *rest = error && located != path ? text_after(error->text, located) : NULL;
    if (rest)
        error_set(error, error->kind, "%s%s", path, arena_copy(arena, rest));
}

bool root_file_open(struct arena *arena, struct root root, const char *path, struct root_file *file,
                    struct error *error)
{
    struct place place = find(arena, root, path);
    size_t size = 0;
    *file = (struct root_file){.fd = -1};
    if (place.packed && S_ISREG(squash_mode(place.packed))) {
        file->packed = place.packed;
        file->size = squash_size(place.packed);
        return true;
    }
    file->fd = file_open(reachable(place), &size, error);
    file->size = size;
    if (file->fd < 0)
        retell(arena, reachable(place), path, error);
    return file->fd >= 0;
}

size_t root_file_read(const struct root_file *file, void *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        char *at = (char *)bytes + done;
        ssize_t got = file->packed
                          ? (ssize_t)squash_read(file->packed, at, size - done, offset + done)
                          : pread(file->fd, at, size - done, (off_t)(offset + done));
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}

void root_file_close(struct root_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    *file = (struct root_file){.fd = -1};
}

static char *read_packed(struct arena *arena, struct squash_node *node, const char *path,
                         size_t limit, size_t *size, struct error *error)
{
    struct root_file file = {-1, squash_size(node), node};
    if (!S_ISREG(squash_mode(node)) || file.size > limit) {
        error_set(error, ERROR_BAD, "%s: is no regular file of at most %zu bytes", path, limit);
        return NULL;
    }
    char *bytes = arena_alloc(arena, file.size + 1);
    if (root_file_read(&file, bytes, file.size, 0) < file.size) {
        error_set(error, ERROR_BAD, "%s: cannot be read from the image", path);
        return NULL;
    }
    if (size)
        *size = file.size;
    return bytes;
}

char *root_read(struct arena *arena, struct root root, const char *path, size_t limit, size_t *size,
                struct error *error)
{
    struct place place = find(arena, root, path);
    if (place.packed)
        return read_packed(arena, place.packed, path, limit, size, error);
    char *bytes = file_read(arena, reachable(place), limit, size, error);
    if (!bytes)
        retell(arena, reachable(place), path, error);
    return bytes;
}

char *root_read_text(struct arena *arena, struct root root, const char *path, size_t limit,
                     struct error *error)
{
    size_t size;
    char *bytes = root_read(arena, root, path, limit, &size, error);
    return bytes ? file_as_text(path, bytes, size, error) : NULL;
}

struct strings root_list(struct arena *arena, struct root root, const char *folder)
{
    struct place place = find(arena, root, folder);
    return place.packed ? squash_list(arena, place.packed) : file_list(arena, reachable(place));
}

bool root_has(struct arena *arena, struct root root, const char *path)
{
    return mode_of(find(arena, root, path)) != 0;
}

bool root_has_file(struct arena *arena, struct root root, const char *path)
{
    return S_ISREG(mode_of(find(arena, root, path)));
}

bool root_has_folder(struct arena *arena, struct root root, const char *path)
{
    return S_ISDIR(mode_of(find(arena, root, path)));
}

bool root_same_file(struct arena *arena, struct root root, const char *path, struct root other_root,
                    const char *other)
{
    struct place first = find(arena, root, path);
    struct place second = find(arena, other_root, other);
    struct stat one;
    struct stat two;
    if (first.packed)
        return first.packed == second.packed;
    return stat(reachable(first), &one) == 0 && stat(reachable(second), &two) == 0 &&
           one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

const char *root_real(struct arena *arena, struct root root, const char *path)
{
    if (root_is_host(root))
        return path_real(arena, path);
    const char *real = follow_links(arena, root, path, NULL);
    return real && mode_of(place_of(arena, root, real)) ? real : NULL;
}

const char *root_resolve(struct arena *arena, struct root root, const char *path)
{
    const char *real = root_real(arena, root, path);
    return real ? real : path;
}

const char *root_resolve_near(struct arena *arena, struct root root, const char *path,
                              const char *known)
{
    if (*path != '/')
        return root_resolve(arena, root, path);
    const char *real = follow_links(arena, root, path, known);
    return real ? real : path;
}

static const char *if_executable(struct arena *arena, struct root root, const char *path)
{
    struct place place = find(arena, root, path);
    mode_t mode = mode_of(place);
    return S_ISREG(mode) && (place.packed ? mode & 0111 : access(place.path, X_OK) == 0) ? path
                                                                                         : NULL;
}

const char *root_search(struct arena *arena, struct root root, const char *name,
                        const char *search_path, const char *cwd)
{
    if (strchr(name, '/'))
        return if_executable(arena, root, path_join(arena, cwd, name));
    struct strings folders = strings_split(arena, search_path ? search_path : "/bin:/usr/bin", ':');
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = path_join(arena, cwd, path_join(arena, folders.items[i], name));
        if (if_executable(arena, root, path))
            return path;
    }
    return NULL;
}
