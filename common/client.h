/* A task's side of the talk with the helper, for the plugin and the launcher alike. */
#ifndef COMMON_CLIENT_H
#define COMMON_CLIENT_H

#include "common/wire.h"
#include "common/words.h"

enum {
    HELPER_FD = 3,      /* where the helper finds its socket */
    HELPER_LIFELINE_FD, /* and the lifeline, which it only has to keep open */
    DEADLINE_MS = 5000, /* for the checks at start, unless the site sets another */
    DEEP_DEADLINE_MS = 60000
};

/* The time for the checks at start: `usual`, and more for `deep`. */
int64_t client_allowance(int64_t usual, const struct words *words);

/* Starts `PATH helper ROLE` in a session of its own, as nobody's child, with no variables, all
 * signals blocked and no descriptors but `socket` and `lifeline`. That is the read end of a pipe,
 * or -1: when the pipe's last writer closes it, the kernel kills the helper and its children. */
void client_spawn(const char *path, const char *role, int socket, int lifeline);

/* The same without two copies of this process, which for slurmstepd's take 2 ms. A process may call
 * it once, and `path` and `role` must last. */
void client_spawn_once(const char *path, const char *role, int socket, int lifeline);

/* client_spawn from root. `become_user` runs in the new process once that holds only the helper's
 * own descriptors, and before it names any path. If it fails, nothing is started. */
void client_spawn_as(bool (*become_user)(void), const char *path, const char *role, int socket,
                     int lifeline);

/* Whether this process may be a task of `srun --pty`. The first has a terminal, and the others'
 * output goes to /dev/null. */
bool client_in_terminal(void);

/* Adds what every request holds: this process, its command, and the deadline for the answer. */
void client_describe(struct wire *request, char *const *argv, char *const *env, int64_t deadline);

/* Sends the request and waits for a valid answer, which the caller frees whatever the result.
 * `path` is the helper, in case it asks for a probe of this task's own view of the GPUs. */
bool client_ask(int channel, const char *path, const struct wire *request, struct wire *answer);

#endif
