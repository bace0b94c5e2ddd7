/* A log is a regular file, because a write to anything else can wait for the watcher or kill the
 * program once the watcher is gone. */
#include "watch/logs.h"

#include "base/ask.h"
#include "base/env.h"
#include "base/file.h"
#include "base/keeper.h"
#include "base/notifier.h"
#include "base/tail.h"
#include "common/answer.h"
#include "common/channel.h"
#include "common/deadline.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIMITED_VARIABLE "GPU_CHECK_LIMITED"

enum {
    POLL_BYTES = 4 << 20, /* what a flood may write between two reads */
    FOLLOWED_MAX = 1024,
    WAKEUPS = 64, /* after that many in a row the logs are polled */
    POLL_LEAST_MS = 25,
    POLL_MOST_MS = 500,
    LOGS_PER_REST_MS = 32, /* after a wake-up for nothing, rest 1 ms for each that many */
    PROMPT_MS = 200,       /* within which a sound file system answers */
    READER_MS = 60 * 1000
};

struct logs {
    struct arena *arena;
    struct tasks *tasks;
    const struct folder *folder;
    const struct step_clock *clock;
    struct log **items;
    size_t count;
    uint64_t errors_read;
    struct child keeper;

    struct notifier notifier;
    bool notifier_tried;
    int wakeups_left;
    int64_t read_at;
    int64_t due_at; /* NOT_DUE while the notifier is armed */

    size_t users_count;
    struct ask *reader; /* of the user's own, whose file system may stall */
    int64_t reader_at;
    bool reader_wanted;
};

struct logs *logs_create(struct arena *arena, struct tasks *tasks, const struct job_folder *files,
                         const struct step_clock *clock)
{
    struct logs *logs = arena_alloc(arena, sizeof *logs);
    *logs = (struct logs){.arena = arena,
                          .tasks = tasks,
                          .folder = job_folder_own(files),
                          .clock = clock,
                          .notifier = NOTIFIER_NONE,
                          .due_at = deadline_after(POLL_LEAST_MS)};
    return logs;
}

void logs_dismiss(const struct logs *logs)
{
    child_dismiss(&logs->keeper);
}

void logs_destroy(struct logs *logs)
{
    ask_abandon(logs->reader);
    child_abandon(&logs->keeper);
    notifier_stop(&logs->notifier);
}

static struct log *add_log(struct logs *logs, const char *path, size_t task)
{
    struct log *log = arena_alloc(logs->arena, sizeof *log);
    log->path = arena_copy(logs->arena, path);
    log->task = task;
    log->read.errors.since_ms = logs->clock->started_ms;
    *ARENA_APPEND(logs->arena, logs->items, logs->count) = log;
    return log;
}

/* The path of one of the task's files in our folder. */
static const char *file_of(const struct logs *logs, struct arena *arena, size_t task,
                           const char *suffix)
{
    return arena_format(arena, "%s/%d%s", logs->folder->path,
                        (int)tasks_at(logs->tasks, task)->task->pid, suffix);
}

static void name_log(const struct logs *logs, struct log *log, const char *suffix)
{
    log->path = file_of(logs, logs->arena, log->task, suffix);
    log->name = path_name(log->path);
}

struct feeding {
    struct logs *logs;
    struct error_log *errors;
    int64_t now_ms;
};

static void feed(void *context, const char *bytes, size_t size)
{
    const struct feeding *feeding = context;
    uint64_t before = feeding->errors->total;
    if (bytes)
        error_log_feed(feeding->errors, bytes, size, feeding->now_ms);
    else
        error_log_skip(feeding->errors);
    feeding->logs->errors_read += feeding->errors->total - before;
}

static void add_piece(void *pieces, const char *bytes, size_t size)
{
    struct arena *arena = arena_create();
    json_array_append_new(pieces, json_text(bytes ? arena_copy_bytes(arena, bytes, size) : NULL));
    arena_destroy(arena);
}

/* Its lines have no date, so what it holds at first may be from any earlier run. */
static off_t first_offset(const struct logs *logs, int fd)
{
    struct statx status;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_SIZE | STATX_BTIME, &status) != 0)
        return 0;
    int64_t made_ms = status.stx_btime.tv_sec * 1000 + status.stx_btime.tv_nsec / 1000000;
    bool is_new = (status.stx_mask & STATX_BTIME) && made_ms > logs->clock->started_ms;
    return is_new ? 0 : (off_t)status.stx_size;
}

static json_t *read_users(void *argument)
{
    const struct logs *logs = argument;
    json_t *answer = json_array();
    for (size_t i = 0; i < logs->count; i++) {
        const struct log *log = logs->items[i];
        json_t *pieces = json_array();
        int fd = log->name ? -1 : file_open(log->path, NULL, NULL);
        off_t offset = log->read.offset < 0 ? first_offset(logs, fd) : log->read.offset;
        tail_read(fd, &offset, add_piece, pieces);
        close_fd(&fd);
        json_array_append_new(answer,
                              json_pack("{sI so}", "offset", (json_int_t)offset, "pieces", pieces));
    }
    return answer;
}

static void tend_reader(struct logs *logs, int64_t now)
{
    json_t *answer = NULL;
    if (ask_poll(logs->reader)) {
        answer = ask_wait(logs->reader);
        logs->reader = NULL;
    }
    for (size_t i = 0; i < json_array_size(answer); i++) {
        struct log *log = logs->items[i];
        const json_t *pieces = json_object_get(json_array_get(answer, i), "pieces");
        if (!log->name)
            log->read.offset = json_get_long(json_array_get(answer, i), "offset", 0);
        for (size_t at = 0; at < json_array_size(pieces); at++) {
            const json_t *piece = json_array_get(pieces, at);
            feed(&(struct feeding){logs, &log->read.errors, unix_ms()}, json_string_value(piece),
                 json_string_length(piece));
        }
    }
    json_decref(answer);
    if (logs->reader_wanted && !logs->reader) {
        logs->reader = ask_start(read_users, logs, now + READER_MS);
        logs->reader_at = now;
        logs->reader_wanted = false;
    }
}

bool logs_are_behind(const struct logs *logs, int64_t now)
{
    return logs->reader && now - logs->reader_at < PROMPT_MS;
}

void logs_follow(struct logs *logs, const char *path, size_t task)
{
    for (size_t i = 0; i < logs->count; i++) {
        if (text_equal(logs->items[i]->path, path)) {
            logs->items[i]->shared |= logs->items[i]->task != task;
            return;
        }
    }
    if (TEXT_IS(path_name(path), "", "stdout", "stderr") || text_starts(path, "/dev/fd/") ||
        text_starts(path, "/proc/") || logs->users_count >= FOLLOWED_MAX)
        return;
    add_log(logs, path, task)->read.offset = -1;
    logs->users_count++;
    logs->reader_wanted = true;
}

/* Slurm sets the submitter's limits only after the plugin has run. */
static bool starts_limited(const struct task *task)
{
    const char *inherited = env_get(&task->command.env, "SLURM_RLIMIT_FSIZE");
    long bytes;
    return text_to_long(text_after(inherited, "U") ? inherited + 1 : inherited, 0,
                        HARMLESS_FILE_LIMIT, &bytes) ||
           proc_limits_files(task->pid);
}

/* The words of mpirun's daemons do not name its ranks, so the script around it speaks for them. */
static bool will_be_limited(const struct task *task)
{
    return task->foresight.limits_files ||
           (task->launches && env_get(&task->command.env, LIMITED_VARIABLE));
}

static const char *obstacle(struct logs *logs, const struct task *task)
{
    if (will_be_limited(task) || starts_limited(task))
        return "the job limits the size of files, and a write past that would kill the program";
    if (!folder_serve(logs->folder, task->pid))
        return "nothing can be written to temp_folder";
    if (logs->keeper.pid == 0 && !keeper_start(&logs->keeper, logs->folder))
        return "no process could be started to keep it small";
    return NULL;
}

void logs_pass_inwards(struct arena *arena, struct task *task)
{
    static const char *const names[] = {APPTAINER_LOG_VARIABLE, SINGULARITY_LOG_VARIABLE};
    const struct strings *env = &task->command.env;
    const char *log = changes_get(&task->changes, LOG_VARIABLE);
    /* These would override what the job itself chooses. */
    bool passes = log && task->foresight.starts_apptainer && !task->foresight.names_log &&
                  !variable_of_user(env, names[0]) && !variable_of_user(env, names[1]);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (passes || variable_is_ours(env, names[i]))
            changes_set(arena, &task->changes, names[i], passes ? log : NULL, NULL);
    }
}

const char *logs_give(struct logs *logs, struct arena *arena, size_t task)
{
    struct task *given = tasks_at(logs->tasks, task)->task;
    const char *own = variable_of_user(&given->command.env, LOG_VARIABLE);
    if (own) {
        logs_follow(logs, *own ? path_join(arena, given->command.cwd, own) : "", task);
        /* Its end is best found before the task can add to it. */
        tend_reader(logs, deadline_now());
        if (logs->reader &&
            deadline_wait(ask_fd(logs->reader), POLLIN, logs->reader_at + PROMPT_MS))
            tend_reader(logs, deadline_now());
        return NULL;
    }
    const char *cause = obstacle(logs, given);
    if (given->foresight.limits_files)
        changes_set(arena, &given->changes, LIMITED_VARIABLE, "1", NULL);
    if (cause && env_get(&given->command.env, LOG_VARIABLE))
        changes_set(arena, &given->changes, LOG_VARIABLE, NULL, NULL);
    if (cause)
        return cause;
    /* The driver makes the file at the first error, so most tasks cost no file. */
    name_log(logs, add_log(logs, NULL, task), LOG_SUFFIX);
    changes_set(arena, &given->changes, LOG_VARIABLE, file_of(logs, arena, task, LOG_SUFFIX),
                "to read the driver's errors");
    return given->foresight.hides_tmp ? "a container under --contain or --containall has a /tmp of "
                                        "its own, unless temp_folder is bound into it"
                                      : NULL;
}

void logs_update_writers(struct logs *logs)
{
    for (size_t i = 0; i < logs->count; i++) {
        struct error_log *errors = &logs->items[i]->read.errors;
        for (size_t e = 0; e < errors->count; e++)
            logs->items[i]->unsaved |=
                actor_refresh(&errors->errors[e].writer, tasks_processes(logs->tasks));
    }
}

void logs_save(struct logs *logs)
{
    for (size_t i = 0; i < logs->count; i++) {
        struct log *log = logs->items[i];
        if (!log->unsaved || !log->name)
            continue;
        struct arena *arena = arena_create();
        folder_write(logs->folder, path_name(file_of(logs, arena, log->task, ".read")), 0,
                     &log->read, sizeof log->read);
        log->unsaved = false;
        arena_destroy(arena);
    }
}

void logs_resume(struct logs *logs, size_t task)
{
    struct log *log = add_log(logs, NULL, task);
    size_t size = 0;
    name_log(logs, log, ".limited" LOG_SUFFIX);
    if (folder_marked(logs->folder, log->name) == 0)
        name_log(logs, log, LOG_SUFFIX);
    const char *name = path_name(file_of(logs, logs->arena, task, ".read"));
    const char *saved = folder_read(logs->arena, logs->folder, name, sizeof log->read, &size);
    if (saved && size == sizeof log->read)
        memcpy(&log->read, saved, size);
    error_log_repair(&log->read.errors);
    for (size_t i = 0; i < log->read.errors.count; i++) {
        log->read.errors.errors[i].writer.task = task;
        log->read.errors.errors[i].settled = false;
    }
    logs->notifier_tried = true;
}

/* Programs that start later write to /dev/null. For those that have the file open it is kept
 * empty, under another name. */
static void turn_off(struct logs *logs, struct log *log)
{
    const char *given = log->name;
    int folder = logs->folder->fd;
    log->limited = true;
    folder_write(logs->folder, given, O_APPEND, "", 0);
    name_log(logs, log, ".limited" LOG_SUFFIX);
    if (linkat(folder, given, folder, log->name, 0) != 0 ||
        symlinkat("/dev/null", folder, "null") != 0 || renameat(folder, "null", folder, given) != 0)
        name_log(logs, log, LOG_SUFFIX);
    logs->due_at = 0;
}

bool logs_yield_to_limit(struct logs *logs, size_t *task)
{
    const struct processes *table = tasks_processes(logs->tasks);
    for (size_t p = 0; p < table->count; p++) {
        for (size_t i = 0; table->items[p].limited && i < logs->count; i++) {
            struct log *log = logs->items[i];
            if (log->name && !log->limited && log->task == table->items[p].task) {
                turn_off(logs, log);
                *task = log->task;
                return true;
            }
        }
    }
    return false;
}

/* Returns how much it has grown. */
static off_t read_ours(struct logs *logs, struct log *log)
{
    struct stat status;
    if (fstatat(logs->folder->fd, log->name, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_size == log->read.offset && !(log->limited && status.st_size > 0)))
        return 0;
    /* Lines that are found late are dated from the last write. */
    struct feeding feeding = {logs, &log->read.errors,
                              sooner(unix_ms(), (status.st_mtim.tv_sec + 2) * INT64_C(1000))};
    int fd = folder_file(logs->folder, log->name, O_RDWR);
    off_t grown = tail_read(fd, &log->read.offset, feed, &feeding);
    /* The driver appends, so it goes on at the new end. */
    if (log->read.offset > (log->limited ? 0 : LOG_FILE_MAX))
        tail_empty(fd, &log->read.offset, feed, &feeding);
    close_fd(&fd);
    log->unsaved = true;
    return grown;
}

static void start_notifier(struct logs *logs)
{
    logs->notifier_tried = true;
    logs->wakeups_left = WAKEUPS;
    logs->notifier = notifier_start(logs->folder);
}

/* A quiet log wakes us at once, which catches a process before it ends. A busy one is polled, as
 * often as it takes to keep the file small. */
static void plan_next_read(struct logs *logs, int64_t now, off_t grown, bool limited)
{
    bool was_armed = logs->due_at == NOT_DUE;
    int64_t since = now - logs->read_at;
    if (limited || (grown == 0 && since >= POLL_MOST_MS))
        logs->wakeups_left = WAKEUPS;
    else if (grown > 0 && logs->wakeups_left > 0)
        logs->wakeups_left--;

    int64_t pause = grown > 0 ? (since + 1) * POLL_BYTES / grown : POLL_MOST_MS;
    /* The first lines of a flood say little about its rate, so the pauses grow by steps. */
    if (grown > 0 && (was_armed || pause > 2 * since))
        pause = was_armed ? 0 : 2 * since;
    pause = sooner(pause, POLL_MOST_MS);
    pause = pause < POLL_LEAST_MS || limited ? POLL_LEAST_MS : pause;
    logs->read_at = now;
    logs->due_at = logs->notifier.fd >= 0 && logs->wakeups_left > 0 ? NOT_DUE : now + pause;
    /* Each task's end wakes us too, by its line in the journal, and must not cost a look at every
     * log. */
    if (was_armed && grown == 0 && logs->count >= LOGS_PER_REST_MS)
        logs->due_at = now + (int64_t)logs->count / LOGS_PER_REST_MS;
}

bool logs_read(struct logs *logs, int64_t now, bool all)
{
    bool polled = now >= logs->due_at;
    if (polled && !logs->notifier_tried)
        start_notifier(logs);
    bool listening = logs->notifier.fd >= 0 && (polled || logs->due_at == NOT_DUE);
    bool ours = (listening && notifier_take(&logs->notifier)) || polled;
    bool done = tasks_done(logs->tasks);
    bool limited = false;
    uint64_t before = logs->errors_read;
    off_t grown = 0;
    for (size_t i = 0; i < logs->count; i++) {
        struct log *log = logs->items[i];
        const struct watched *owner = tasks_at(logs->tasks, log->task);
        off_t more = log->name && (ours || (all && owner->gone_at && (!owner->closed || done)))
                         ? read_ours(logs, log)
                         : 0;
        grown += more;
        limited |= log->limited && more > 0;
    }
    if (ours)
        plan_next_read(logs, now, grown, limited);
    logs->reader_wanted |= all && logs->users_count > 0;
    tend_reader(logs, now);
    return logs->errors_read != before;
}

int logs_notifier_fd(const struct logs *logs)
{
    return logs->due_at == NOT_DUE ? logs->notifier.fd : -1;
}

int logs_reader_fd(const struct logs *logs)
{
    return ask_fd(logs->reader);
}

int64_t logs_due(const struct logs *logs)
{
    return logs->due_at;
}

size_t logs_count(const struct logs *logs)
{
    return logs->count;
}

struct log *logs_at(const struct logs *logs, size_t index)
{
    return logs->items[index];
}

bool log_serves(const struct log *log, size_t task)
{
    return log->task == task || log->shared;
}
