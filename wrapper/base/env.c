#include "base/env.h"

#include <limits.h>

/* No call: a step of many tasks asks this millions of times, and most entries differ at once. */
static const char *value_of(const char *entry, const char *name)
{
    while (*name && *entry == *name) {
        entry++;
        name++;
    }
    return !*name && *entry == '=' ? entry + 1 : NULL;
}

const char *env_get(const struct strings *env, const char *name)
{
    for (size_t i = 0; i < env->count; i++) {
        const char *value = value_of(env->items[i], name);
        if (value)
            return value;
    }
    return NULL;
}

long env_number(const struct strings *env, const char *name, long otherwise)
{
    text_to_long(env_get(env, name), 0, LONG_MAX, &otherwise);
    return otherwise;
}

void env_set(struct arena *arena, struct strings *env, const char *name, const char *value)
{
    struct strings changed = {0};
    for (size_t i = 0; i < env->count; i++) {
        if (!value_of(env->items[i], name))
            strings_add(arena, &changed, env->items[i]);
    }
    if (value)
        strings_add(arena, &changed, arena_format(arena, "%s=%s", name, value));
    *env = changed;
}
