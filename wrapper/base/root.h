/* A job's files, by the paths that the job itself uses. Links are followed inside the root, so an
 * absolute one never leads out of a container. The calls are those of base/file.h. */
#ifndef BASE_ROOT_H
#define BASE_ROOT_H

#include "base/error.h"
#include "base/path.h"

#include <stdint.h>

/* A folder or a file of the host's, as it appears in a container. Neither path ends in a slash. */
struct bind {
    const char *inside;
    const char *outside;
};

/* The files that a container will have. */
struct tree {
    const char *sandbox;        /* the image is this folder */
    struct squash_node *packed; /* or else this file system */
    struct bind *binds;
    size_t bind_count;
};

/* Zeroed: the host. */
struct root {
    const char *folder;      /* where we find its "/": "/proc/PID/root" */
    const struct tree *tree; /* or else: a container that has not been started */
};

#define ROOT_HOST ((struct root){0})

bool root_is_host(struct root root);
bool root_is_image(struct root root);

/* An open regular file. One that is packed in an image has no descriptor. */
struct root_file {
    int fd; /* or -1 */
    uint64_t size;
    struct squash_node *packed;
};

bool root_file_open(struct arena *arena, struct root root, const char *path, struct root_file *file,
                    struct error *error);
/* The number of bytes read: fewer than `size` only at the end of the file, or where it fails. */
size_t root_file_read(const struct root_file *file, void *bytes, size_t size, uint64_t offset);
void root_file_close(struct root_file *file);

/* The path by which a process of ours reaches the file. Facts never hold one. NULL gives NULL. */
const char *root_locate(struct arena *arena, struct root root, const char *path);

char *root_read(struct arena *arena, struct root root, const char *path, size_t limit, size_t *size,
                struct error *error);
char *root_read_text(struct arena *arena, struct root root, const char *path, size_t limit,
                     struct error *error);
struct strings root_list(struct arena *arena, struct root root, const char *folder);

bool root_has(struct arena *arena, struct root root, const char *path);
bool root_has_file(struct arena *arena, struct root root, const char *path);
bool root_has_folder(struct arena *arena, struct root root, const char *path);

/* Whether two paths, each in its root, lead to one file. */
bool root_same_file(struct arena *arena, struct root root, const char *path, struct root other_root,
                    const char *other);

/* With symbolic links resolved; NULL if it does not exist, or is behind more than 40 of them. */
const char *root_real(struct arena *arena, struct root root, const char *path);
/* The same, and failing that the path itself. */
const char *root_resolve(struct arena *arena, struct root root, const char *path);
/* The same for a file that exists. `known` is a real path, or NULL: the file system is not asked
 * again about the folders that the two share. */
const char *root_resolve_near(struct arena *arena, struct root root, const char *path,
                              const char *known);

/* The executable that execvp would run with this PATH (NULL: the default) from `cwd`, or NULL. */
const char *root_search(struct arena *arena, struct root root, const char *name,
                        const char *search_path, const char *cwd);

#endif
