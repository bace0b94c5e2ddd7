/* Asks the real dynamic loader which libraries a file would get. None of them is run. */
#ifndef NATIVE_LOADER_H
#define NATIVE_LOADER_H

#include "base/error.h"
#include "facts/command.h"
#include "native/loader_output.h"

#include <stdint.h>

struct loader_query {
    const struct binary *executable; /* its interpreter is asked; the system's if it has none */
    const char *path;                /* the real path of the file to list; NULL: the executable */
    const struct command *command;   /* for its environment and working folder */
    struct strings preload;          /* names or paths, loaded as if the file needed them */
    int64_t deadline;
};

/* False if the loader cannot safely be asked, as in a running container, or gives no clear
 * answer. In an image, native/search.h stands in for it. */
bool loader_list(struct arena *arena, const struct loader_query *query, struct listing *listing,
                 struct error *error);

/* A library that loads nothing else and has no run path: listing it shows the plain search. */
const char *loader_neutral_file(const struct program *program);

#endif
