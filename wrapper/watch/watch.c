/* The loop and the clock. The parts own their state, and this passes on what each has found. */
#include "watch/watch.h"

#include "catalog/cuda_error.h"
#include "common/answer.h"
#include "common/channel.h"
#include "common/deadline.h"
#include "rules/running/incident.h"
#include "watch/errors.h"
#include "watch/step_report.h"
#include "watch/tasks.h"
#include "watch/use/pace.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

enum {
    ROUND_LEAST_MS = 50, /* rounds grow apart as the step ages */
    ROUND_MOST_MS = 2000,
    WAITING_MS = 20,
    LAST_WORDS_MS = 500,
    FINISH_MS = 900,          /* slurmstepd waits a second */
    LAUNCHER_FINISH_MS = 5000 /* nobody waits for the launcher's watcher */
};

struct watch {
    struct arena *arena;
    const struct step *step;
    int epoll;
    int timer;
    struct step_clock clock;
    int64_t next_round_at;
    bool resumed;
    bool said_no_log;

    struct job_folder *files;
    struct follower *follower;
    struct tasks *tasks;
    struct tell *tell;
    struct logs *logs;
    struct scan *scan;
    struct usage *usage;
    struct xids *xids;
    struct dumps *dumps;
    struct errors *errors;
    struct late *late;
    struct outcome *outcome;
    struct pace *pace;
    struct step_report *report;
};

static void create_parts(struct watch *watch, struct reporter *reporter, const char *root)
{
    struct arena *arena = watch->arena;
    struct tasks *tasks = watch->tasks = follower_tasks(watch->follower);
    struct job_folder *files = watch->files = job_folder_create(arena, watch->step);
    struct tell *tell = watch->tell = tell_create(arena, tasks, files, reporter);
    watch->logs = logs_create(arena, tasks, files, &watch->clock);
    watch->scan = scan_create(arena, tasks);
    watch->usage = usage_create(arena, tasks, tell, files, &watch->clock);
    watch->xids = xids_create(arena, tasks, tell, files, watch->usage);
    watch->dumps = dumps_create(arena, tasks, files);
    watch->errors =
        errors_create(arena, &(struct error_sources){tasks, tell, watch->logs, watch->scan,
                                                     watch->usage, watch->xids, watch->dumps});
    watch->late = late_create(arena, tasks, tell, files);
    watch->outcome = outcome_create(arena, tasks, tell, watch->scan, files, &watch->clock);
    watch->pace =
        pace_create(arena, &(struct pace_sources){tasks, tell, files, watch->logs, watch->usage,
                                                  watch->outcome, &watch->clock});
    watch->report = step_report_create(
        arena, &(struct report_sources){tasks, tell, watch->logs, watch->xids, watch->late,
                                        watch->outcome, &watch->clock, root});
}

static struct watch *create(const struct step *step, struct reporter *reporter, const char *root)
{
    struct arena *arena = arena_create();
    struct watch *watch = arena_alloc(arena, sizeof *watch);
    *watch = (struct watch){.arena = arena,
                            .step = step,
                            .epoll = epoll_create1(EPOLL_CLOEXEC),
                            .timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
                            .clock = {.started_ms = unix_ms(), .round_at = deadline_now()}};
    /* Without its clock it would never wake, and hold the tasks' standard error for ever. */
    if (epoll_ctl(watch->epoll, EPOLL_CTL_ADD, watch->timer,
                  &(struct epoll_event){.events = EPOLLIN}) == 0)
        watch->follower = follower_create(arena, step);
    if (watch->follower) {
        create_parts(watch, reporter, root);
        return watch;
    }
    close_fd(&watch->epoll);
    close_fd(&watch->timer);
    arena_destroy(arena);
    return NULL;
}

struct watch *watch_create(struct step *step, struct reporter *reporter)
{
    return create(step, reporter, "");
}

/* For one event, so that a part need not say when it has stopped waiting for it. */
static void wake_on(const struct watch *watch, int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT};
    if (fd >= 0 && epoll_ctl(watch->epoll, EPOLL_CTL_MOD, fd, &event) != 0)
        epoll_ctl(watch->epoll, EPOLL_CTL_ADD, fd, &event);
}

static void wake_by(const struct watch *watch, int64_t instant)
{
    struct itimerspec when = {.it_value = {instant / 1000, instant % 1000 * 1000000 + 1}};
    struct epoll_event taken[16];
    while (epoll_wait(watch->epoll, taken, COUNT_OF(taken), 0) == COUNT_OF(taken))
        continue;
    timerfd_settime(watch->timer, TFD_TIMER_ABSTIME, &when, NULL);
    wake_on(watch, follower_fd(watch->follower));
    wake_on(watch, logs_notifier_fd(watch->logs));
    wake_on(watch, logs_reader_fd(watch->logs));
    wake_on(watch, scan_fd(watch->scan));
    wake_on(watch, late_fd(watch->late));
    for (size_t i = 0; i < usage_monitor_count(watch->usage); i++)
        wake_on(watch, usage_monitor_fd(watch->usage, i));
}

void watch_listen(struct watch *watch, struct monitor *monitor)
{
    if (monitor)
        usage_add_monitor(watch->usage, monitor);
}

void watch_tell(struct watch *watch, const struct findings *findings)
{
    if (tasks_count(watch->tasks) > 0)
        tell_findings(watch->tell, 0, findings);
    wake_by(watch, deadline_now());
}

static void say_no_log(struct watch *watch, size_t task, const char *cause)
{
    const struct policy *policy = &watch->step->policy;
    /* That the user can mend. */
    bool by_container = policy->typed && tasks_at(watch->tasks, task)->task->foresight.hides_tmp;
    if (!cause || watch->said_no_log || !(policy->words.verbose || by_container))
        return;
    watch->said_no_log = true;
    tell_note(watch->tell, task,
              arena_format(watch->arena, "the driver's error log is off: %s", cause));
}

void watch_add(struct watch *watch, struct arena *arena, struct task *task)
{
    size_t index = follower_add(watch->follower, task);
    const char *trouble = index == 0 ? job_folder_settle(watch->files, NULL) : NULL;
    const char *folder = job_folder_own(watch->files)->path;
    if (trouble)
        sitelog_trouble(watch->step, trouble);
    if (index == 0)
        job_folder_note(watch->files, "started",
                        json_pack("{sI}", "time", (json_int_t)watch->clock.started_ms));
    say_no_log(watch, index, trouble);
    say_no_log(watch, index, logs_give(watch->logs, arena, index));
    logs_pass_inwards(arena, task);
    const char *undebugged = dumps_give(watch->dumps, arena, task);
    if (undebugged && index == 0)
        tell_note(watch->tell, index, undebugged);
    changes_set(arena, &task->changes, WATCHER_VARIABLE,
                arena_format(arena, "%d:%s", (int)task->pid, folder ? folder : ""), NULL);
    tell_save(watch->tell);
    int64_t before = watch->clock.added_at;
    watch->clock.added_at = deadline_now();
    watch->next_round_at = watch->clock.added_at + ROUND_LEAST_MS;
    if (watch->clock.added_at != before)
        wake_by(watch, watch->next_round_at);
}

void watch_leave(struct arena *arena, struct task *task)
{
    if (variable_is_ours(&task->command.env, LOG_VARIABLE))
        changes_set(arena, &task->changes, LOG_VARIABLE, NULL, NULL);
    logs_pass_inwards(arena, task);
    dumps_give(NULL, arena, task);
}

void watch_exited(struct watch *watch, const struct task *task, int status)
{
    for (size_t i = 0; i < tasks_count(watch->tasks); i++) {
        if (tasks_at(watch->tasks, i)->task == task)
            follower_end(watch->follower, i, true, status);
    }
    wake_by(watch, deadline_now());
}

bool watch_done(const struct watch *watch)
{
    return tasks_done(watch->tasks);
}

static void take_fault(struct watch *watch, int64_t now)
{
    struct failure fault;
    if (errors_take_fault(watch->errors, &fault))
        outcome_take_fault(watch->outcome, &fault, now);
}

/* Tells the best cause there is for the task's end. False if that must wait. */
static bool explain_end(struct watch *watch, size_t task, int64_t now, bool last)
{
    const struct watched *watched = tasks_at(watch->tasks, task);
    struct failure cause = {0};
    if (!last && (!watched->final || logs_are_behind(watch->logs, now)))
        return false;
    if (!errors_explain_end(watch->errors, task, now, last, &cause))
        return false;
    bool unexplained = !cause.number && !xids_explain_end(watch->xids, task) &&
                       ending_is_own_failure(watched->ending) && !watch->resumed;
    if (unexplained && !late_explain_end(watch->late, task, &cause) && !last)
        return false;
    /* NCCL probes the driver as it starts, so a failed call may come just before its own error. */
    const struct cuda_error *known = cause.number ? cuda_error_find(cause.number) : NULL;
    if ((unexplained && !cause.number) ||
        (known && known->class == CUDA_CALL && ending_is_own_failure(watched->ending)))
        usage_explain_end(watch->usage, task);
    take_fault(watch, now);
    outcome_take_end(watch->outcome, task, &cause);
    job_folder_note(watch->files, "ended",
                    json_pack("{sI sI sb si}", "task", (json_int_t)task, "time",
                              (json_int_t)watched->ended_ms, "known", watched->ending.known,
                              "status", watched->ending.status));
    return true;
}

/* True while one of them waits. */
static bool close_tasks(struct watch *watch, int64_t now, bool last)
{
    bool waiting = false;
    for (size_t i = 0; i < tasks_count(watch->tasks); i++) {
        const struct watched *watched = tasks_at(watch->tasks, i);
        if (watched->gone_at == 0 || watched->closed)
            continue;
        if (explain_end(watch, i, now, last))
            follower_close(watch->follower, i);
        else
            waiting = true;
    }
    return waiting;
}

/* A gap much longer than a round means that we were suspended with the job. */
static void advance_clock(struct watch *watch, int64_t now)
{
    if (!follower_is_suspended(watch->follower))
        watch->clock.run_ms += sooner(now - watch->clock.round_at, 2 * ROUND_MOST_MS);
    watch->clock.round_at = now;
}

static void make_round(struct watch *watch, int64_t now)
{
    struct processes *table = tasks_processes(watch->tasks);
    int64_t pause = sooner((now - watch->clock.added_at) / 8,
                           sooner(ROUND_MOST_MS, watch->step->policy.sample_ms / 2));
    watch->next_round_at = now + (pause < ROUND_LEAST_MS ? ROUND_LEAST_MS : pause);
    advance_clock(watch, now);
    processes_discover(table, now);
    processes_refresh(table, now);
    usage_check(watch->usage, now, false, scan_saw_delegates(watch->scan));
    pace_round(watch->pace);
    if (outcome_check_hang(watch->outcome)) {
        /* Slurm may kill us with the step. */
        step_report_finish(watch->report, deadline_after(FINISH_MS));
        outcome_stop(watch->outcome);
    }
    scan_want(watch->scan, NULL);
    if (tell_awaits_crash(watch->tell))
        follower_add_ranks(watch->follower);
    job_folder_sweep(watch->files);
}

/* Takes what the monitors and the last scan have to say. */
static void take_news(struct watch *watch, int64_t now)
{
    struct arena *arena = arena_create();
    struct heard_xid *xids;
    struct sighting *sightings;
    size_t count;
    bool sampled = usage_listen(watch->usage, arena, now, &xids, &count);
    for (size_t i = 0; i < count; i++) {
        if (!xids_take(watch->xids, xids[i], now))
            continue;
        usage_ask(watch->usage, now, false);
        job_folder_drop_cache(watch->files);
    }
    pace_take_news(watch->pace);
    count = scan_collect(watch->scan, arena, &sightings);
    for (const struct sighting *each = sightings; each < sightings + count; each++) {
        usage_take_sighting(watch->usage, each, now);
        if (each->log && each->process->kinship == KIN_OURS)
            logs_follow(watch->logs, each->log, each->process->task);
    }
    if (sampled || count > 0)
        logs_update_writers(watch->logs);
    arena_destroy(arena);
}

/* True while something is about to be told. */
static bool attend(struct watch *watch, int64_t now, bool last)
{
    bool round = now >= watch->next_round_at && !watch_done(watch);
    bool ended = follower_find_ends(watch->follower, now);
    struct dumped_fault dumped;
    size_t task;
    /* The logs come before the round, which forgets the processes that have ended. */
    if (logs_read(watch->logs, now, round || ended || last))
        errors_notice(watch->errors, now);
    if (follower_take_crash(watch->follower, &task))
        tell_crash(watch->tell, task);
    if (dumps_collect(watch->dumps, &dumped))
        errors_tell_dump(watch->errors, &dumped);
    take_news(watch, now);
    if (round)
        make_round(watch, now);
    while (logs_yield_to_limit(watch->logs, &task))
        say_no_log(watch, task, "a process has limited the size of its files");
    scan_start(watch->scan, now);
    if (!watch->resumed)
        late_work(watch->late, errors_told_codes(watch->errors));
    bool waiting = errors_tell(watch->errors, now, last, late_is_busy(watch->late));
    take_fault(watch, now);
    waiting |= close_tasks(watch, now, last);
    /* An Xid is told alone only when no error and no end of a task is about to claim it. */
    waiting |= !last && dumps_are_being_written(watch->dumps);
    bool xid_waits =
        (!waiting || last) && xids_tell(watch->xids, now, last, scan_saw_delegates(watch->scan));
    if (!waiting)
        tell_return_stderr(watch->tell);
    logs_save(watch->logs);
    return waiting || xid_waits ||
           (watch->step->policy.words.report && late_is_busy(watch->late) && watch_done(watch));
}

int watch_fd(const struct watch *watch)
{
    return watch->epoll;
}

void watch_work(struct watch *watch)
{
    int64_t now = deadline_now();
    if (tasks_count(watch->tasks) == 0)
        return;
    int64_t next =
        attend(watch, now, false) ? now + WAITING_MS : follower_due(watch->follower, now);
    if (!watch_done(watch))
        step_report_update(watch->report, now);
    if (watch->next_round_at <= now)
        watch->next_round_at = now + ROUND_MOST_MS;
    next = sooner(next, sooner(logs_due(watch->logs), errors_due(watch->errors)));
    wake_by(watch, sooner(next, watch->next_round_at));
}

static void say_last_words(struct watch *watch)
{
    int64_t deadline = deadline_after(LAST_WORDS_MS);
    while (attend(watch, deadline_now(), false) && deadline_left(deadline) > 0) {
        wake_by(watch, deadline_after(WAITING_MS));
        deadline_wait(watch->epoll, POLLIN, deadline);
    }
    attend(watch, deadline_now(), true);
    advance_clock(watch, deadline_now());
    if (!watch->resumed)
        usage_check(watch->usage, deadline_now(), true, scan_saw_delegates(watch->scan));
    outcome_summarise(watch->outcome, !watch->resumed);
}

bool watch_finish(struct watch *watch)
{
    bool waited_for = watch->step->door == DOOR_PLUGIN || watch->resumed;
    int64_t deadline = deadline_after(waited_for ? FINISH_MS : LAUNCHER_FINISH_MS);
    bool alone = !job_folder_has_inner(watch->files);
    if (tasks_count(watch->tasks) > 0)
        say_last_words(watch);
    if (watch->step->task_count > 0)
        pace_finish(watch->pace, watch->resumed, deadline - deadline_left(deadline) / 2);
    if (watch->step->batch || watch->resumed || tasks_failed(watch->tasks))
        job_folder_drop_cache(watch->files);
    step_report_finish(watch->report, deadline);
    tell_return_stderr(watch->tell);
    late_destroy(watch->late);
    scan_destroy(watch->scan);
    logs_dismiss(watch->logs);
    job_folder_remove(watch->files);
    job_folder_sweep(watch->files);
    logs_destroy(watch->logs);
    usage_destroy(watch->usage);
    tell_linger(watch->tell);
    follower_destroy(watch->follower);
    close_fd(&watch->timer);
    close_fd(&watch->epoll);
    arena_destroy(watch->arena);
    return alone;
}

void watch_note(struct watch *watch, const char *kind, json_t *note)
{
    job_folder_note(watch->files, kind, note);
}

static void recall(struct watch *watch, const json_t *note)
{
    const char *kind = json_string_value(json_object_get(note, "kind"));
    size_t task = (size_t)json_get_long(note, "task", -1);
    tell_recall(watch->tell, kind, note);
    outcome_recall(watch->outcome, kind);
    if (text_equal(kind, "xid")) {
        xids_recall(watch->xids, note);
    } else if (text_equal(kind, "program")) {
        late_recall(watch->late, note);
    } else if (text_equal(kind, "ended") && task < tasks_count(watch->tasks)) {
        follower_end(watch->follower, task, json_get_bool(note, "known"),
                     (int)json_get_long(note, "status", 0));
        tasks_at(watch->tasks, task)->ended_ms = json_get_long(note, "time", 0);
    }
}

struct watch *watch_resume(struct step *step, struct reporter *reporter,
                           const struct folder *folder, const json_t *journal, const char *root)
{
    struct watch *watch = create(step, reporter, root);
    if (!watch)
        return NULL;
    watch->resumed = true;
    watch->clock.started_ms = json_get_long(json_array_get(journal, 0), "time", unix_ms());
    job_folder_settle(watch->files, folder);
    for (size_t i = 0; i < step->task_count; i++) {
        tasks_enter(watch->arena, watch->tasks, step->tasks[i]);
        follower_end(watch->follower, i, false, 0);
        logs_resume(watch->logs, i);
        tasks_at(watch->tasks, i)->uses_cuda |= logs_at(watch->logs, i)->read.errors.total > 0;
    }
    for (size_t i = 0; i < json_array_size(journal); i++)
        recall(watch, json_array_get(journal, i));
    return watch;
}
