#include "process/processes.h"

#include "base/text.h"
#include "common/deadline.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    YOUNG_MS = 20 * 1000, /* a process this new is measured in every round */
    JOINING_MS = 500,
    OLD_PER_ROUND = 8
};

struct process *processes_find(const struct processes *table, pid_t pid)
{
    for (size_t i = 0; i < table->count; i++) {
        if (table->items[i].pid == pid)
            return &table->items[i];
    }
    return NULL;
}

/* The entry of an earlier process with that pid is reused. NULL if the table is full. */
static struct process *enter(struct processes *table, pid_t pid, const struct proc_stat *stat,
                             int64_t now)
{
    struct process *process = processes_find(table, pid);
    if (!process && table->count == table->capacity) {
        size_t capacity = table->capacity ? table->capacity * 2 : 16;
        void *larger =
            capacity <= PROCESSES_MAX ? realloc(table->items, capacity * sizeof *process) : NULL;
        if (!larger)
            return NULL;
        table->items = larger;
        table->capacity = capacity;
    }
    if (!process)
        process = &table->items[table->count++];
    *process = (struct process){
        .pid = pid, .parent = stat->parent, .born = stat->born, .found_at = now, .rank = -1};
    memcpy(process->size.name, stat->name, sizeof process->size.name);
    return process;
}

uint64_t processes_add_task(struct processes *table, pid_t pid, size_t task)
{
    struct proc_stat stat = {0};
    proc_stat(pid, &stat);
    if (table->first_born == 0) {
        table->after[0] = table->after[1] = proc_last_pid();
        table->first_born = stat.born;
    }
    struct process *process = enter(table, pid, &stat, deadline_now());
    if (process)
        process->task = task;
    return stat.born;
}

static bool is_tool(const struct process *process)
{
    return process->of_tool || TEXT_IS(process->size.name, "gpu-check", "nvidia-smi");
}

static void consider(struct processes *table, pid_t pid, pid_t reaper, int64_t now)
{
    struct proc_stat stat;
    if (pid == getpid() || !proc_stat(pid, &stat) || stat.thread || stat.dead ||
        stat.born < table->first_born)
        return;
    struct process *known = processes_find(table, pid);
    if (known && known->born == stat.born)
        return;
    if (known)
        known->kinship = KIN_STRANGER;

    struct process *parent = processes_find(table, stat.parent);
    struct process heir = {.kinship = KIN_ORPHAN};
    if (parent) {
        process_measure(parent, now); /* it may have called exec */
        heir = *parent;
    }
    if (parent ? parent->kinship == KIN_STRANGER : stat.parent != 1 && stat.parent != reaper)
        return;
    struct process *process = enter(table, pid, &stat, now);
    if (process) {
        process->kinship = heir.kinship;
        process->task = heir.task;
        process->of_tool = is_tool(&heir);
    }
}

void processes_discover(struct processes *table, int64_t now)
{
    if (table->first_born == 0)
        return;
    struct arena *arena = arena_create();
    pid_t reaper = getppid(); /* the helper is an orphan too */
    pid_t last = proc_last_pid();
    size_t count;
    const pid_t *pids = proc_list(arena, table->after[0], last, &count);
    for (size_t i = 0; i < count; i++)
        consider(table, pids[i], reaper, now);
    table->after[0] = table->after[1];
    table->after[1] = last;
    arena_destroy(arena);
}

bool process_measure(struct process *process, int64_t now)
{
    struct proc_size before = process->size;
    if (!proc_size(process->pid, &process->size))
        return false;
    process->checked_at = now;
    process->grew_at = process->size.code_kib > before.code_kib ? now : process->grew_at;
    process->limited = process->kinship == KIN_OURS && proc_limits_files(process->pid);
    if (process->kinship == KIN_OURS &&
        (process->mark == 0 || process->size.code_kib != before.code_kib)) {
        uint64_t mark = proc_thread_mark(process->pid);
        process->mark = mark ? mark : process->mark;
    }
    return true;
}

struct actor process_actor(const struct process *process)
{
    struct actor actor = {.pid = process->pid,
                          .born = process->born,
                          .task = process->task,
                          .rank = process->rank,
                          .visible = process->visible,
                          .active = process->active,
                          .scanned = process->scanned,
                          .hides_gpus = process->hides_gpus};
    memcpy(actor.name, process->size.name, sizeof actor.name);
    return actor;
}

bool actor_refresh(struct actor *actor, const struct processes *table)
{
    const struct process *process = actor->pid ? processes_find(table, actor->pid) : NULL;
    struct actor before = *actor;
    if (!process || process->born != actor->born)
        return false;
    *actor = process_actor(process);
    actor->active = actor->active ? actor->active : before.active;
    return actor->task != before.task || actor->rank != before.rank ||
           actor->visible != before.visible || actor->active != before.active ||
           actor->scanned != before.scanned || actor->hides_gpus != before.hides_gpus ||
           !text_equal(actor->name, before.name);
}

void processes_refresh(struct processes *table, int64_t now)
{
    size_t kept = 0;
    if (table->turn >= table->count)
        table->turn = 0;
    for (size_t i = 0; i < table->count; i++) {
        struct process *process = &table->items[i];
        bool its_turn = (i + table->count - table->turn) % table->count < OLD_PER_ROUND;
        bool due = its_turn || now - process->found_at < YOUNG_MS;
        if (!due || process_measure(process, now))
            table->items[kept++] = *process;
    }
    table->turn = kept > 0 ? (table->turn + OLD_PER_ROUND) % kept : 0;
    table->count = kept;
}

bool process_needs_look(const struct process *process, int64_t now)
{
    int64_t age = now - process->found_at;
    int64_t rested = now - process->looked_at;
    if (process->kinship == KIN_ORPHAN)
        return true;
    /* A process on its way out has no memory left. */
    if (process->kinship != KIN_OURS || is_tool(process) || process->size.total_kib == 0 ||
        TEXT_IS(process->size.name, "bash", "sh", "sleep", "slurmstepd", "srun", "tee"))
        return false;
    if (process->size.code_kib != process->looked.code_kib ||
        !text_equal(process->size.name, process->looked.name))
        return rested >= age / (process->has_context ? 2 : 16);
    /* Joining other ranks loads no code. */
    if (process->may_join && !*process->tie && rested >= JOINING_MS && rested >= age / 4)
        return true;
    /* A context maps memory and no code. */
    return process->has_driver && !process->has_context &&
           process->size.total_kib != process->looked.total_kib && rested >= age / 4;
}

/* The log names a thread by its address, which address randomisation makes that of one process.
 * A fork has its parent's addresses, so the process must also hold the log open; one that is
 * ending holds nothing, and is known by the mark that it had. */
struct process *processes_find_writer(const struct processes *table, const size_t *task,
                                      const char *path, uint64_t thread)
{
    struct process *found[2] = {NULL, NULL};
    bool several[2] = {false, false};
    for (size_t i = 0; i < table->count; i++) {
        struct process *process = &table->items[i];
        if (process->kinship != KIN_OURS || (task && process->task != *task))
            continue;
        bool main = proc_mark_names(process->mark, thread);
        if (!main && !proc_has_thread(process->pid, thread))
            continue;
        struct proc_size size;
        int tier = proc_has_open(process->pid, path) ? 0 : 1;
        if (tier == 1 && proc_size(process->pid, &size) && size.total_kib > 0)
            continue;
        if (!found[tier])
            found[tier] = process;
        else if (process->parent != found[tier]->pid)
            several[tier] = true;
    }
    int tier = found[0] ? 0 : 1;
    return several[tier] ? NULL : found[tier];
}

bool process_kill(pid_t pid, uint64_t born)
{
    return proc_alive(pid, born) && kill(pid, SIGKILL) == 0;
}

void processes_free(struct processes *table)
{
    free(table->items);
    *table = (struct processes){0};
}

struct effort processes_effort(struct processes *table, int64_t span_ms)
{
    struct effort effort = {.span_ms = span_ms};
    struct proc_stat stat;
    for (struct process *each = table->items; each < table->items + table->count; each++) {
        if (each->kinship != KIN_OURS || each->of_tool || !proc_stat(each->pid, &stat) ||
            stat.born != each->born)
            continue;
        uint64_t bytes = proc_io_bytes(each->pid);
        effort.cpu_ms += stat.cpu_ms - each->cpu_ms;
        effort.io_bytes += bytes > each->io_bytes ? bytes - each->io_bytes : 0;
        each->cpu_ms = stat.cpu_ms;
        each->io_bytes = bytes;
    }
    return effort;
}
