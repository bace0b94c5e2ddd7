/* Tells that some file in a folder was written to. A process has at most one. */
#ifndef BASE_NOTIFIER_H
#define BASE_NOTIFIER_H

#include "base/folder.h"

struct notifier {
    int fd;      /* readable after a write; -1 where the kernel cannot tell */
    int watched; /* the folder, opened anew */
};

#define NOTIFIER_NONE ((struct notifier){-1, -1})

/* SIGIO stays blocked from here on. */
struct notifier notifier_start(const struct folder *folder);

/* Whether anything was written since the last call. */
bool notifier_take(const struct notifier *notifier);

void notifier_stop(struct notifier *notifier);

#endif
