#include "native/loader_output.h"

#include <string.h>

/* A line is "\tNAME => PATH (0x...)", "\tNAME => not found" or "\tPATH (0x...)". */
static bool parse_line(struct arena *arena, char *line, const char *cwd, struct listing *listing)
{
    struct library library = {.name = line, .path = line};
    char *arrow = strstr(line, " => ");
    char *address = strrchr(line, '(');
    if (arrow && text_equal(arrow, " => not found")) {
        library.path = NULL;
    } else if (address && address > line + 1 && text_starts(address - 1, " (0x")) {
        address[-1] = '\0';
        if (arrow && arrow + strlen(" => ") < address)
            library.path = arrow + strlen(" => ");
    } else {
        return text_equal(line, "statically linked");
    }
    if (arrow)
        *arrow = '\0';
    if (text_starts(line, "linux-vdso") || text_starts(line, "linux-gate"))
        return true;
    library.name = path_name(line);
    if (library.path)
        library.path = path_join(arena, cwd, library.path);
    *ARENA_APPEND(arena, listing->items, listing->count) = library;
    return true;
}

bool loader_parse(struct arena *arena, const char *output, const char *cwd, struct listing *listing)
{
    *listing = (struct listing){0};
    char *rest = arena_copy(arena, output);
    for (char *line; (line = strsep(&rest, "\n"));) {
        /* Other lines are remarks, as on symbol versions. */
        if (*line == '\t' && !parse_line(arena, line + 1, cwd, listing))
            return false;
    }
    return true;
}
