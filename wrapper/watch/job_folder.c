#include "watch/job_folder.h"

#include "base/cache.h"
#include "base/env.h"
#include "common/answer.h"
#include "common/channel.h"
#include "common/deadline.h"
#include "watch/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define JOURNAL "journal"
#define INNER_MARK "inner"

enum {
    JOURNAL_MAX = 16 << 20,
    SWEEP_MS = 20
};

struct job_folder {
    struct arena *arena;
    const struct step *step;
    struct folder own;
    struct folder first; /* of the job's first watcher on the node, if that is another */
    int journal;         /* open from the first note on, since each task has two */
    size_t journal_size;
    bool swept;
};

struct job_folder *job_folder_create(struct arena *arena, const struct step *step)
{
    struct job_folder *files = arena_alloc(arena, sizeof *files);
    *files = (struct job_folder){
        .arena = arena, .step = step, .own.fd = -1, .first.fd = -1, .journal = -1};
    return files;
}

static const char *job_label(struct arena *arena, const struct step *step)
{
    return step->job_id > 0
               ? arena_format(arena, "%ld.%08x", step->job_id, text_hash(step->node_name))
               : NULL;
}

const char *job_folder_prefix(struct arena *arena, const struct step *step)
{
    const char *parent = step->policy.temp_folder;
    const char *label = job_label(arena, step);
    return label && parent ? folder_path(arena, parent, label) : NULL;
}

/* The first watcher of a job on a node names its folder after the job, and the others find it by
 * that name, also across --export=NONE. */
const char *job_folder_settle(struct job_folder *files, const struct folder *left)
{
    const struct step *step = files->step;
    const char *parent = step->policy.temp_folder;
    const char *named = job_folder_prefix(files->arena, step);
    const char *outer = env_get(&step->tasks[0]->command.env, WATCHER_VARIABLE);
    outer = outer ? strchr(outer, '/') : NULL;
    /* Where the first watcher was killed too, its marks still count. */
    files->first = left ? folder_open(named) : folder_visit(named ? named : outer);
    if (left) {
        files->own = *left;
        files->journal_size = JOURNAL_MAX;
        files->swept = true;
        return NULL;
    }
    struct folder around = folder_visit(step->door == DOOR_LAUNCHER ? outer : NULL);
    folder_mark(&around, INNER_MARK);
    folder_close(&around);
    files->own = folder_create(files->arena, parent, job_label(files->arena, step));
    /* slurmstepd has the folder finished, and no sweep may come before that. */
    pid_t last = step->door == DOOR_PLUGIN || step->step_id >= 0 ? step->tasks[0]->parent : 0;
    if (!parent || (files->own.path && folder_serve(&files->own, last)))
        return NULL;
    const char *cause =
        errno == EPERM ? "others can write to it, and it has no sticky bit" : strerror(errno);
    folder_remove(&files->own);
    return arena_format(files->arena, "temp_folder %s cannot be used: %s", parent, cause);
}

const struct folder *job_folder_own(const struct job_folder *files)
{
    return &files->own;
}

const struct folder *job_folder_shared(const struct job_folder *files)
{
    return files->first.path ? &files->first : &files->own;
}

bool job_folder_claim(const struct job_folder *files, const char *name, int64_t within_ms)
{
    int64_t marked = folder_marked(job_folder_shared(files), name);
    if (marked != 0 && unix_ms() - marked <= within_ms)
        return false;
    folder_mark(job_folder_shared(files), name);
    return true;
}

bool job_folder_has_inner(const struct job_folder *files)
{
    return folder_marked(&files->own, INNER_MARK) != 0;
}

void job_folder_note(struct job_folder *files, const char *kind, json_t *note)
{
    struct arena *arena = arena_create();
    json_set_text(note, "kind", kind);
    const char *line = arena_format(arena, "%s\n", json_take_text(arena, note, false));
    files->journal_size += strlen(line);
    if (files->journal_size <= JOURNAL_MAX) {
        if (files->journal < 0)
            files->journal = folder_file(&files->own, JOURNAL, O_WRONLY | O_CREAT | O_APPEND);
        if (write(files->journal, line, strlen(line)) < 0)
            close_fd(&files->journal);
    }
    arena_destroy(arena);
}

json_t *job_folder_journal(const struct folder *folder)
{
    struct arena *arena = arena_create();
    json_t *notes = json_array();
    char *text = folder_read(arena, folder, JOURNAL, JOURNAL_MAX, NULL);
    for (const char *line; (line = strsep(&text, "\n"));)
        json_array_append_new(notes, json_loads(line, 0, NULL));
    arena_destroy(arena);
    return notes;
}

void job_folder_drop_cache(const struct job_folder *files)
{
    struct cache cache =
        cache_in(files->arena, files->step->policy.temp_folder, files->step->job_id);
    cache_drop(&cache);
}

void job_folder_sweep(struct job_folder *files)
{
    if (!files->swept)
        folder_sweep(files->step->policy.temp_folder, deadline_after(SWEEP_MS));
    files->swept = true;
}

void job_folder_remove(struct job_folder *files)
{
    close_fd(&files->journal);
    folder_remove(&files->own);
    folder_close(&files->first);
}
