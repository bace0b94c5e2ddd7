/* How the helper learns of its node. Tasks wait only for what could refuse them, and the rest
 * follows while they run: the history of the GPUs' memory, or all of NVML where an earlier step of
 * the job has left its facts. */
#ifndef HELPER_INQUIRY_H
#define HELPER_INQUIRY_H

#include "helper/arrival.h"
#include "node/cache.h"
#include "node/source.h"

/* Zeroed for a step that needs no GPUs looked at. */
struct inquiry {
    const struct step *step;
    const struct grant *grant;
    struct pending_node source;
    struct cache cache;
    const char *cache_key;
    struct node *recalled; /* from the cache */
    struct ask *reach;     /* whether its GPUs are still there */
    bool follows;          /* NVML has more to say, so the monitor is not the watcher's yet */
    int64_t due_at;        /* when to start NVML, or to stop holding the watcher for it */
};

/* Returns at once. `may_follow`: a monitor has room to stay while the tasks run. */
void inquiry_begin(struct arena *arena, struct inquiry *inquiry, const struct step *step,
                   const struct arrival *first, bool may_follow);

/* As node_await. */
void inquiry_await(struct arena *arena, struct inquiry *inquiry, int64_t deadline,
                   struct node *node);

/* After cached facts gave no clean pass: the next inquiry_await has NVML's own, and all of them. */
void inquiry_distrust(struct arena *arena, struct inquiry *inquiry);

/* Readable when inquiry_follow has something to take; or -1. */
int inquiry_fd(const struct inquiry *inquiry);

/* When inquiry_follow must be called at the latest; INT64_MAX for never. */
int64_t inquiry_due(const struct inquiry *inquiry);

/* True for the moment in which a warning may yet come that a short step would otherwise miss. */
bool inquiry_is_imminent(const struct inquiry *inquiry);

/* Does not wait. True once, when the rest has come; its warnings are then in `findings`, and the
 * monitor is the caller's. `passed`: the step's start had no finding, so the facts may be kept. */
bool inquiry_follow(struct arena *arena, struct inquiry *inquiry, bool passed,
                    struct findings *findings);

/* Ends a monitor that was never handed over. */
void inquiry_end(struct inquiry *inquiry);

#endif
