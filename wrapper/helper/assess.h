/* Judges and plans the tasks that wait, in a child: files and drivers can block. */
#ifndef HELPER_ASSESS_H
#define HELPER_ASSESS_H

#include "base/ask.h"
#include "base/cache.h"
#include "helper/arrival.h"
#include "helper/binding.h"

/* The tasks that are admitted together. */
struct arrivals {
    struct arrival **items;
    size_t count;
    bool whole;       /* nothing that binding needs to know is missing */
    int64_t deadline; /* for all of the work */
};

struct assessment {
    struct findings findings;
    struct binding_outcome binding;
    const char *program;        /* the name of one that was judged to use CUDA, or NULL */
    bool daemons;               /* the tasks are mpirun's, and its ranks come later */
    bool aside;                 /* every task is `gpu-check run`, which will do all this itself */
    struct foresight foresight; /* of any task */
    struct ask *ahead;          /* the child, until assess_abandon; or NULL */
};

/* While step->node is NULL and NVML starts: sets the child to reading files. `cache` and `recalls`
 * are as for loader_cache_use. */
void assess_ahead(struct arena *arena, struct step *step, const struct arrivals *batch,
                  struct cache cache, bool recalls, struct assessment *assessment);

/* Adds to the assessment's findings, and fills the tasks' changes. False if the child gave no
 * answer in time; the verdict is then unknown. */
bool assess(struct arena *arena, struct step *step, const struct arrivals *batch,
            struct assessment *assessment);

/* Ends the child, if there is one. */
void assess_abandon(struct assessment *assessment);

#endif
