/* The files that the driver logs to: one for each task, read as they grow and kept small. */
#ifndef WATCH_LOGS_H
#define WATCH_LOGS_H

#include "process/processes.h"
#include "running/errorlog.h"
#include "running/watched.h"
#include "watch/clock.h"
#include "watch/job_folder.h"

/* Only a user's own can serve several tasks. */
struct log {
    const char *path;
    const char *name; /* in our folder; NULL for the user's own, which is only read */
    size_t task;
    bool shared;
    bool limited; /* a writer may be killed if it grows */
    bool unsaved;
    struct log_digest {
        off_t offset; /* -1 until a user's own was first looked at */
        struct error_log errors;
    } read;
};

struct logs;

struct logs *logs_create(struct arena *arena, struct tasks *tasks, const struct job_folder *files,
                         const struct step_clock *clock);
void logs_destroy(struct logs *logs);

/* Has their keeper begin to end. logs_destroy follows. */
void logs_dismiss(const struct logs *logs);

/* Gives the task its log, by a change in `arena`. Returns why it gets none, or NULL. */
const char *logs_give(struct logs *logs, struct arena *arena, size_t task);

/* Goes on with the task's log where a watcher that was killed has left it. */
void logs_resume(struct logs *logs, size_t task);

/* Also reads a file that the user has named. */
void logs_follow(struct logs *logs, const char *path, size_t task);

/* With `all`, also those that are not known to have grown. True if an error is fresh. */
bool logs_read(struct logs *logs, int64_t now, bool all);

/* Whether the user's own, which a child reads, are still worth a moment's wait. */
bool logs_are_behind(const struct logs *logs, int64_t now);

/* Turns off the log of a task in which a process has limited the size of its files. True, with
 * that task, for each new one. */
bool logs_yield_to_limit(struct logs *logs, size_t *task);

/* Passes on what has been learnt about processes to the errors that they wrote. */
void logs_update_writers(struct logs *logs);

/* Puts what was read on disk, for logs_resume. */
void logs_save(struct logs *logs);

/* What logs_read waits for: two descriptors, either of which may be -1, and an instant. */
int logs_notifier_fd(const struct logs *logs);
int logs_reader_fd(const struct logs *logs);
int64_t logs_due(const struct logs *logs);

size_t logs_count(const struct logs *logs);
struct log *logs_at(const struct logs *logs, size_t index);
bool log_serves(const struct log *log, size_t task);

/* Lets the log that the task was given, if any, through a container's --cleanenv. */
void logs_pass_inwards(struct arena *arena, struct task *task);

#endif
