/* What the dynamic loader prints when it lists a file's libraries. */
#ifndef NATIVE_LOADER_OUTPUT_H
#define NATIVE_LOADER_OUTPUT_H

#include "facts/program.h"

struct listing {
    struct library *items;
    size_t count;
};

/* Reads the loader's output. Relative paths are taken from `cwd`. False on a line that is not
 * understood, as when a folder's name holds a newline. */
bool loader_parse(struct arena *arena, const char *output, const char *cwd,
                  struct listing *listing);

#endif
