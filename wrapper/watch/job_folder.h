/* A watcher's files: its own folder with its journal, and the marks that it shares with the job's
 * other watchers on the node. Without a usable temp_folder all of this does nothing. */
#ifndef WATCH_JOB_FOLDER_H
#define WATCH_JOB_FOLDER_H

#include "base/folder.h"
#include "base/json.h"
#include "facts/step.h"

struct job_folder;

struct job_folder *job_folder_create(struct arena *arena, const struct step *step);

/* Makes the folder, or takes over the one `left` by a watcher that was killed, if that is not NULL.
 * Returns why there is none, or NULL. */
const char *job_folder_settle(struct job_folder *files, const struct folder *left);

/* What the paths of the job's folders on this node start with; NULL outside Slurm. */
const char *job_folder_prefix(struct arena *arena, const struct step *step);

const struct folder *job_folder_own(const struct job_folder *files);
const struct folder *job_folder_shared(const struct job_folder *files);

/* Sets a shared mark. False if another watcher has set it within that time. */
bool job_folder_claim(const struct job_folder *files, const char *name, int64_t within_ms);

/* Whether a `gpu-check run` inside the step has started a watcher of its own. */
bool job_folder_has_inner(const struct job_folder *files);

/* Adds an object to the journal, from which the step is finished if the watcher is killed. It is
 * released. What comes after the first 16 MiB is dropped. */
void job_folder_note(struct job_folder *files, const char *kind, json_t *note);

/* A journal as an array of those objects, each with its "kind". The caller releases it. */
json_t *job_folder_journal(const struct folder *folder);

/* Drops what the job's steps have cached. */
void job_folder_drop_cache(const struct job_folder *files);

/* Once, removes the folders that this user's dead watchers have left. */
void job_folder_sweep(struct job_folder *files);

void job_folder_remove(struct job_folder *files);

#endif
