#include "watch/tasks.h"

#include "common/channel.h"
#include "common/deadline.h"
#include "process/processes.h"
#include "rules/running/incident.h"
#include "watch/clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>

enum {
    UNHANDLED_MS = 250, /* between looks for the end of a task that has no handle */
    STATUS_MS = 1000,   /* for the plugin to pass on the status of a task that has ended */
    ZOMBIE_MS = 30,     /* for a launcher to reap one, after which its handle has the status */
    RANKS_MAX = 256
};

struct followed_rank {
    pid_t pid; /* 0 for a free place */
    uint64_t born;
    size_t task;
    int handle;
};

struct follower {
    struct arena *arena;
    struct tasks tasks;
    struct processes processes;
    int epoll; /* of the handles; a task's tag is its index, and a rank's is negative */
    bool has_new_end;
    struct followed_rank ranks[RANKS_MAX];
    size_t crashed; /* the task of a rank that has, counted from 1 */
};

struct follower *follower_create(struct arena *arena, const struct step *step)
{
    struct follower *follower = arena_alloc(arena, sizeof *follower);
    follower->arena = arena;
    follower->tasks = (struct tasks){.step = step, .processes = &follower->processes};
    follower->epoll = epoll_create1(EPOLL_CLOEXEC);
    return follower->epoll >= 0 ? follower : NULL;
}

void follower_destroy(struct follower *follower)
{
    for (size_t i = 0; i < follower->tasks.count; i++)
        close_fd(&follower->tasks.items[i].handle);
    for (size_t i = 0; i < RANKS_MAX; i++) {
        if (follower->ranks[i].pid != 0)
            close_fd(&follower->ranks[i].handle);
    }
    close_fd(&follower->epoll);
    processes_free(&follower->processes);
}

struct tasks *follower_tasks(struct follower *follower)
{
    return &follower->tasks;
}

static int follow(const struct follower *follower, pid_t pid, int tag)
{
    int handle = proc_handle(pid);
    epoll_ctl(follower->epoll, EPOLL_CTL_ADD, handle,
              &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.fd = tag}});
    return handle;
}

size_t follower_add(struct follower *follower, struct task *task)
{
    size_t index = follower->tasks.count;
    struct watched *watched = tasks_enter(follower->arena, &follower->tasks, task);
    watched->born = processes_add_task(&follower->processes, task->pid, index);
    watched->handle = follow(follower, task->pid, (int)index);
    return index;
}

int follower_fd(const struct follower *follower)
{
    return follower->epoll;
}

int64_t follower_due(const struct follower *follower, int64_t now)
{
    for (size_t i = 0; i < follower->tasks.count; i++) {
        const struct watched *watched = &follower->tasks.items[i];
        if (watched->ending.launcher && watched->handle < 0 && watched->gone_at == 0)
            return now + UNHANDLED_MS;
    }
    return NOT_DUE;
}

static void mark_gone(struct follower *follower, struct watched *watched, int64_t now)
{
    if (watched->gone_at != 0)
        return;
    watched->gone_at = now;
    watched->ended_ms = unix_ms();
    follower->has_new_end = true;
}

void follower_end(struct follower *follower, size_t index, bool known, int status)
{
    struct watched *watched = &follower->tasks.items[index];
    mark_gone(follower, watched, deadline_now());
    watched->final = true;
    if (known && !watched->ending.known)
        watched->ending = (struct ending){true, status, watched->ending.launcher};
}

/* A zombie answers to its pid, and the rounds find that by dropping it from their table. */
static bool has_ended(const struct follower *follower, const struct watched *watched)
{
    pid_t pid = watched->task->pid;
    return (kill(pid, 0) != 0 && errno == ESRCH) ||
           (!processes_find(&follower->processes, pid) && !proc_alive(pid, watched->born));
}

static void take_rank_end(struct follower *follower, struct followed_rank *rank)
{
    struct ending ending = {0};
    ending.known = proc_exit_status(rank->pid, rank->born, rank->handle, &ending.status);
    follower->crashed = ending_crashed(ending) ? rank->task + 1 : follower->crashed;
    close_fd(&rank->handle);
    rank->pid = 0;
}

bool follower_find_ends(struct follower *follower, int64_t now)
{
    const struct tasks *tasks = &follower->tasks;
    struct epoll_event events[64];
    int count = epoll_wait(follower->epoll, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) {
        int tag = events[i].data.fd;
        if (tag >= 0)
            mark_gone(follower, &tasks->items[tag], now);
        else
            take_rank_end(follower, &follower->ranks[-tag - 1]);
    }
    for (struct watched *each = tasks->items; each < tasks->items + tasks->count; each++) {
        if (each->gone_at == 0 && each->handle < 0 && has_ended(follower, each))
            mark_gone(follower, each, now);
        if (each->gone_at == 0 || each->final)
            continue;
        each->ending.known =
            proc_exit_status(each->task->pid, each->born, each->handle, &each->ending.status);
        each->final = each->ending.known ||
                      now - each->gone_at >= (each->ending.launcher ? ZOMBIE_MS : STATUS_MS);
    }
    bool found = follower->has_new_end;
    follower->has_new_end = false;
    return found;
}

void follower_close(struct follower *follower, size_t index)
{
    struct watched *watched = &follower->tasks.items[index];
    watched->closed = true;
    close_fd(&watched->handle);
    /* A launcher takes a rank for running until its streams are closed. slurmstepd winds them up
     * one by one, which srun would wait for if all came at the end. The first task's, and those of
     * tasks that failed, are kept for the last words. */
    bool succeeded = watched->ending.known && !ending_failed(watched->ending);
    if (watched->ending.launcher ? !tasks_done(&follower->tasks) : index > 0 && succeeded)
        close_fd(&watched->task->stderr_fd);
}

void follower_add_ranks(struct follower *follower)
{
    const struct processes *table = &follower->processes;
    int place = 0;
    for (struct process *each = table->items; each < table->items + table->count; each++) {
        while (place < RANKS_MAX && follower->ranks[place].pid != 0)
            place++;
        if (place == RANKS_MAX || each->followed || each->kinship != KIN_OURS || !each->uses_cuda ||
            each->pid == follower->tasks.items[each->task].task->pid)
            continue;
        each->followed = true;
        follower->ranks[place] = (struct followed_rank){each->pid, each->born, each->task,
                                                        follow(follower, each->pid, -place - 1)};
    }
}

bool follower_take_crash(struct follower *follower, size_t *task)
{
    bool crashed = follower->crashed > 0;
    *task = follower->crashed - crashed;
    follower->crashed = 0;
    return crashed;
}

bool follower_is_suspended(const struct follower *follower)
{
    struct proc_stat stat;
    for (size_t i = 0; i < follower->tasks.count; i++) {
        if (follower->tasks.items[i].gone_at == 0)
            return proc_stat(follower->tasks.items[i].task->pid, &stat) && stat.stopped;
    }
    return false;
}
