/* The processes of a step, found from outside. A round costs what the new pids and a fixed number
 * of old ones cost, however large the node or the step. */
#ifndef PROCESS_PROCESSES_H
#define PROCESS_PROCESSES_H

#include "process/proc.h"
#include "running/incident.h"
#include "running/pace.h"

enum {
    PROCESSES_MAX = 8192
};

/* Whether NCCL would object to a second rank on the process's GPU. */
enum nccl_stance {
    NCCL_ABSENT,
    NCCL_OBJECTS, /* it is a rank that has NCCL, and no communicator yet */
    NCCL_CONTENT  /* it has one, uses another back end, or passes for another host */
};

enum kinship {
    KIN_OURS,
    KIN_ORPHAN,    /* it lost its parent; its variables will tell whose it is */
    KIN_DELEGATED, /* of this step, but with a watcher of its own */
    KIN_STRANGER
};

struct process {
    pid_t pid;
    pid_t parent;
    uint64_t born;
    enum kinship kinship;
    size_t task;  /* the index of the task that it descends from */
    bool of_tool; /* gpu-check started it */
    bool urgent;  /* it gets the next look, changed or not */
    bool in_look;
    bool followed; /* for its status */
    int64_t found_at;
    int64_t checked_at;
    int64_t looked_at;
    int64_t grew_at; /* when it last loaded code */
    bool limited;    /* in the size of its files */
    uint64_t mark;   /* of its main thread */
    struct proc_size size;
    struct proc_size looked; /* its size at the last look */

    /* At the last measure of the step's effort. */
    int64_t cpu_ms;
    uint64_t io_bytes;

    /* What a look has shown. */
    bool scanned;
    long rank;      /* by its own variables; -1 before the first look */
    bool uses_cuda; /* it has device code, or loads CUDA or a framework */
    bool to_judge;
    bool judged;        /* itself, and not by the verdict on its like */
    unsigned signature; /* of all that bears on its verdict */
    bool has_driver;    /* libcuda is mapped */
    bool has_context;   /* on some GPU */
    bool hides_gpus;    /* its list of GPUs is empty on purpose */
    bool may_join;      /* it has a library that can tie it to other tasks */
    char tie[20];       /* as ties_find names it, or "" */
    enum nccl_stance nccl;
    uint64_t visible; /* a bit for each of the step's GPUs that it sees */
    uint64_t active;  /* likewise for those on which NVML lists it */
};

/* A zeroed one is empty. Pointers into it last until the next call that changes it. */
struct processes {
    struct process *items;
    size_t count;
    size_t capacity;
    uint64_t first_born;
    pid_t after[2]; /* the last pid at the two rounds before: a fork takes a while to show */
    size_t turn;
};

/* Returns when it was born. */
uint64_t processes_add_task(struct processes *table, pid_t pid, size_t task);

/* Adds the new descendants and orphans. */
void processes_discover(struct processes *table, int64_t now);

/* Measures those whose turn it is, and drops those that have ended. */
void processes_refresh(struct processes *table, int64_t now);

/* Whether it has changed enough, since the last look, to deserve another. */
bool process_needs_look(const struct process *process, int64_t now);

/* Brings its size and its mark up to date. False if it has ended. */
bool process_measure(struct process *process, int64_t now);

struct actor process_actor(const struct process *process);

/* Brings it up to date, and keeps the GPUs on which it was last seen. True if it changed. */
bool actor_refresh(struct actor *actor, const struct processes *table);

/* The one process, of that task unless it is NULL, whose thread has written to the driver's log at
 * `path`; or NULL. `thread` is as the log names it. */
struct process *processes_find_writer(const struct processes *table, const size_t *task,
                                      const char *path, uint64_t thread);

/* Kills it with SIGKILL, unless its pid has passed to another. */
bool process_kill(pid_t pid, uint64_t born);

struct process *processes_find(const struct processes *table, pid_t pid);
void processes_free(struct processes *table);

/* What the step's own processes have done since the last call, which was `span_ms` ago. */
struct effort processes_effort(struct processes *table, int64_t span_ms);

#endif
