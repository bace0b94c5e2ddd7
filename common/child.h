/* A child process under a deadline. Whatever can block for ever (a driver, a file system, another
 * program) runs in one, so that nothing has to wait for it. */
#ifndef COMMON_CHILD_H
#define COMMON_CHILD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    CHILD_KEPT_FD = 3 /* where a child finds the descriptor passed as `keep` */
};

struct child {
    pid_t pid; /* 0 when there is none */
    int fd;    /* a stream socket, joined to the child's standard output */
};

/* Forks a child that runs `body` and exits with its result. It holds only its output socket,
 * /dev/null as input and error, and `keep` unless that is -1. It dies with its parent. */
bool child_start(struct child *child, int (*body)(void *), void *argument, int keep);

/* Reads the output to its end, into NUL-terminated memory that the caller frees, and reaps the
 * child. NULL if the deadline or `limit` bytes came first; the child is then killed. `size` and
 * `status` (as from waitpid) may be NULL. */
char *child_finish(struct child *child, int64_t deadline, size_t limit, size_t *size, int *status);

/* Kills the child, so that it can end while we do other work. child_abandon follows. */
void child_dismiss(const struct child *child);

/* Kills the child, and does not wait for one that is stuck in the kernel. */
void child_abandon(struct child *child);

/* Closes every descriptor from `first` up. Safe between fork and exec. */
void close_fds_from(int first);

#endif
