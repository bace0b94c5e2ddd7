#include "helper/assess.h"

#include "base/env.h"
#include "command/read.h"
#include "common/deadline.h"
#include "judge/judge.h"
#include "judge/live_shape.h"
#include "judge/start.h"
#include "native/loader_cache.h"
#include "node/record.h"
#include "report/finding.h"
#include "rules/grant.h"
#include "rules/queue/kind_verdict.h"
#include "rules/shape.h"
#include "script/foresight.h"
#include "script/resolve.h"

#include <string.h>

enum {
    ASKING_NODES = 16 /* of a job without GPUs; they end the step for the rest */
};

struct assessor {
    struct arena *arena;
    struct step *step;
    const struct arrivals *batch;
    struct assessment *assessment;
    struct subject *ahead; /* the first task's, gathered before the node was known; or NULL */
    struct cache cache;
    bool recalls;
};

/* What runs under this deadline leaves time for the answer. */
static int64_t inner_deadline(const struct assessor *work)
{
    return work->batch->deadline - deadline_left(work->batch->deadline) / 10;
}

static struct situation situation_of(const struct assessor *work, const struct task *task)
{
    return situation_make(work->arena, task->node, &task->command.env, task->holds_gpus,
                          &work->step->policy, inner_deadline(work));
}

/* Tasks with the same signature get the same verdict, so 64 ranks cost what one does. */
static const char *signature(struct arena *arena, const struct task *task)
{
    struct text text = {.arena = arena};
    struct strings kinds = {0};
    for (size_t i = 0; i < task->granted.count; i++)
        strings_add_once(arena, &kinds,
                         version_text(arena, task->granted.items[i].gpu->capability));
    text_format(&text, "%d %d %s", task->holds_gpus, task->granted.fault,
                strings_join(arena, &kinds, " "));
    const char *const parts[] = {task->command.cwd, env_get(&task->command.env, "PATH"),
                                 env_get(&task->command.env, "LD_LIBRARY_PATH"),
                                 strings_join(arena, &task->command.argv, "\n")};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        text_format(&text, "\n%s", parts[i] ? parts[i] : "");
    return text_string(&text);
}

static void contain(const struct assessor *work, const struct arrival *arrival,
                    struct target *target)
{
    static const char *const names[] = {"container-image", "container-mounts", "container-workdir"};
    struct parsed_options options = {0};
    for (size_t i = 0; i < COUNT_OF(names) && !work->step->batch; i++) {
        const char *value = wire_get(&arrival->request, names[i]);
        if (value && *value)
            *ARENA_APPEND(work->arena, options.items, options.count) =
                (struct parsed_option){names[i], value, 0};
    }
    command_contain(target, &options, target->command.argv);
}

static struct subject *gather(const struct assessor *work, const struct arrival *arrival,
                              const struct situation *situation)
{
    const struct task *task = &arrival->task;
    struct subject *subject = arena_alloc(work->arena, sizeof *subject);
    struct target target = {.command = task->command};
    if (work->step->container)
        contain(work, arrival, &target);
    else if (work->step->batch)
        target =
            (struct target){.kind = TARGET_SCRIPT, .command = task->command, .starts_others = true};
    else if (task->command.argv.count == 0)
        target.trouble = "this rank's line of the --multi-prog file cannot be followed";
    else if (work->step->door == DOOR_PLUGIN)
        target_resolve_task(work->arena, &task->command, &target);
    else
        target_resolve(work->arena, &task->command, &target);
    if (arrival_has_origin(arrival, "task-prolog"))
        target.doubts.files = "the step's task prolog";
    if (target_passes(&target, TRAIT_OURS) && work->step->door == DOOR_PLUGIN)
        subject->target = target;
    else
        subject_from_target(work->arena, &target, situation, subject);
    return subject;
}

static bool is_aside(const struct assessor *work, const struct task *task)
{
    return work->step->door == DOOR_PLUGIN && target_passes(&task->subject->target, TRAIT_OURS);
}

static size_t place_of(struct arena *arena, struct strings *seen, const char *item)
{
    size_t at = 0;
    while (at < seen->count && strcmp(seen->items[at], item) != 0)
        at++;
    if (at == seen->count)
        strings_add(arena, seen, item);
    return at;
}

static void judge_tasks(const struct assessor *work)
{
    struct arena *arena = work->arena;
    struct assessment *assessment = work->assessment;
    const struct subject **subjects = arena_array(arena, work->batch->count, sizeof *subjects);
    struct strings commands = {0};
    struct strings lists = {0};
    assessment->aside = true;
    for (size_t i = 0; i < work->batch->count; i++) {
        struct arrival *arrival = work->batch->items[i];
        struct task *task = &arrival->task;
        size_t kind = place_of(arena, &commands, signature(arena, task));
        bool fresh = !subjects[kind];
        struct situation situation = situation_of(work, task);
        if (i == 0 && work->ahead) {
            subject_complete(arena, &situation, work->ahead);
            subjects[kind] = work->ahead;
        } else if (fresh) {
            subjects[kind] = gather(work, arrival, &situation);
        }
        task->subject = subjects[kind];
        if (is_aside(work, task))
            continue;
        const struct subject *subject = task->subject;
        assessment->aside = false;
        assessment->daemons = target_launched_by(&subject->target, ROLE_MPI_DAEMON);
        if (subject_needs_gpu(subject))
            assessment->program = subject->target.command.argv.items[0];
        if (arrival->probed)
            continue;
        const char *list =
            arena_format(arena, "%d %s", subject_may_need_gpus(subject, &arrival->grant),
                         arrival->grant.list ? arrival->grant.list : "all");
        size_t known = lists.count;
        if (place_of(arena, &lists, list) == known)
            judge_gpus(arena, subject, &arrival->grant, &situation, &assessment->findings);
        struct findings found = {0};
        if (fresh)
            judge_command(arena, subject, &arrival->grant, &situation, &found);
        if (arrival->grant.before_prolog)
            findings_allow_for_prolog(arena, &task->command, subject, &found);
        findings_merge(arena, &assessment->findings, &found);
    }
}

static void plan_tasks(const struct assessor *work)
{
    struct findings *findings = &work->assessment->findings;
    struct task **tasks = NULL;
    size_t count = 0;
    for (size_t i = 0; i < work->batch->count; i++) {
        if (!is_aside(work, &work->batch->items[i]->task))
            *ARENA_APPEND(work->arena, tasks, count) = &work->batch->items[i]->task;
    }
    size_t together = work->step->door == DOOR_PLUGIN ? count : 1;
    for (size_t i = 0; i < count && work->batch->whole; i += together) {
        struct binding_outcome outcome = {0};
        struct binding_outcome *all = &work->assessment->binding;
        binding_decide(work->arena, work->step, tasks + i, together, findings, &outcome);
        all->summary = all->summary ? all->summary : outcome.summary;
        for (size_t line = 0; line < outcome.verbose.count; line++)
            strings_add(work->arena, &all->verbose, outcome.verbose.items[line]);
        for (size_t line = 0; line < outcome.trouble.count; line++)
            strings_add_once(work->arena, &all->trouble, outcome.trouble.items[line]);
    }
    for (size_t i = 0; i < count && !work->step->interactive; i++) {
        const char *bound = changes_get(&tasks[i]->changes, "CUDA_VISIBLE_DEVICES");
        struct devices devices =
            bound ? devices_select(work->arena, tasks[i]->node, bound) : tasks[i]->granted;
        struct shape shape =
            shape_of_process(work->arena, tasks[i]->subject, tasks[i]->node, &devices);
        rules_shape(work->arena, &shape, &work->step->policy, findings);
    }
}

static void judge_lack(const struct assessor *work)
{
    const struct arrival *first = work->batch->items[0];
    const struct strings *env = &first->task.command.env;
    bool typed_here = work->step->policy.typed && arrival_has_origin(first, "typed");
    bool demanded = false;
    for (size_t i = 0; i < work->batch->count && typed_here; i++)
        demanded |= subject_surely_uses_gpu(work->batch->items[i]->task.subject);
    long place = work->step->door == DOOR_PLUGIN ? env_number(env, "SLURM_NODEID", 0)
                                                 : first->task.ranks.rank;
    if ((work->step->policy.typed || first->grant.first_step) &&
        !arrival_has_origin(first, "gres-none") &&
        place < (demanded && work->step->policy.words.mode == MODE_STRICT ? ASKING_NODES : 1))
        judge_request(work->arena, &first->grant, env, demanded, inner_deadline(work),
                      &work->assessment->findings);
}

static json_t *pack_changes(const struct changes *changes)
{
    json_t *list = json_array();
    for (size_t i = 0; i < changes->count; i++)
        json_array_append_new(list,
                              json_pack("{so so so}", "name", json_text(changes->items[i].name),
                                        "value", json_text(changes->items[i].value), "reason",
                                        json_text(changes->items[i].reason)));
    return json_pack("{so so}", "variables", list, "cpus", json_text(changes->cpus));
}

static void unpack_changes(struct arena *arena, const json_t *packed, struct changes *changes)
{
    const json_t *list = json_object_get(packed, "variables");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *change = json_array_get(list, i);
        changes_set(arena, changes, json_get_text(arena, change, "name"),
                    json_get_text(arena, change, "value"), json_get_text(arena, change, "reason"));
    }
    changes->cpus = json_get_text(arena, packed, "cpus");
}

/* Reads the first task's files while NVML starts, then waits for the node. */
static bool work_ahead(struct assessor *work)
{
    const struct arrival *first = work->batch->items[0];
    struct situation situation =
        situation_ahead(&first->task.command.env, &work->step->policy, inner_deadline(work));
    struct node *node = arena_alloc(work->arena, sizeof *node);
    loader_cache_use(work->cache, work->recalls);
    work->ahead = gather(work, first, &situation);
    bool known = node_unpack(work->arena, ask_supplied(), node);
    work->step->node = node;
    for (size_t i = 0; known && i < work->batch->count; i++)
        arrival_place(work->arena, work->batch->items[i], work->step, node);
    return known;
}

static json_t *pack_foresight(const struct assessor *work, bool watched)
{
    struct foresight all = {0};
    struct strings seen = {0};
    for (size_t i = 0; i < work->batch->count && watched; i++) {
        const struct command *command = &work->batch->items[i]->task.command;
        size_t known = seen.count;
        strings_add_once(work->arena, &seen, strings_join(work->arena, &command->argv, " "));
        if (seen.count > known)
            foresee(command, &all);
    }
    return json_pack("[bbbb]", all.limits_files, all.starts_apptainer, all.hides_tmp,
                     all.names_log);
}

static struct foresight unpack_foresight(const json_t *packed)
{
    return (struct foresight){
        json_is_true(json_array_get(packed, 0)), json_is_true(json_array_get(packed, 1)),
        json_is_true(json_array_get(packed, 2)), json_is_true(json_array_get(packed, 3))};
}

static json_t *work_in_child(void *argument)
{
    struct assessor *work = argument;
    const struct assessment *assessment = work->assessment;
    bool holds_gpus = false;
    if (!work->step->node && !work_ahead(work))
        return NULL;
    for (size_t i = 0; i < work->batch->count; i++)
        holds_gpus |= work->batch->items[i]->grant.holds_gpus;
    if (holds_gpus || work->step->policy.typed) {
        judge_tasks(work);
        plan_tasks(work);
    }
    if (!holds_gpus)
        judge_lack(work);

    json_t *tasks = json_array();
    for (size_t i = 0; i < work->batch->count; i++)
        json_array_append_new(tasks, pack_changes(&work->batch->items[i]->task.changes));
    return json_pack(
        "{so so so so so so sb sb so}", "findings", findings_pack(&assessment->findings), "tasks",
        tasks, "summary", json_text(assessment->binding.summary), "verbose",
        json_texts(&assessment->binding.verbose), "trouble",
        json_texts(&assessment->binding.trouble), "program", json_text(assessment->program),
        "aside", assessment->aside, "daemons", assessment->daemons, "foresight",
        pack_foresight(work, holds_gpus || work->step->door == DOOR_LAUNCHER));
}

static void unpack(const struct assessor *work, const json_t *result)
{
    struct arena *arena = work->arena;
    struct assessment *assessment = work->assessment;
    struct findings findings = {0};
    findings_unpack(arena, json_object_get(result, "findings"), &findings);
    *assessment = (struct assessment){
        .binding = {json_get_text(arena, result, "summary"),
                    json_get_texts(arena, result, "verbose"),
                    json_get_texts(arena, result, "trouble")},
        .program = json_get_text(arena, result, "program"),
        .daemons = json_get_bool(result, "daemons"),
        .aside = json_get_bool(result, "aside"),
        .foresight = unpack_foresight(json_object_get(result, "foresight")),
    };
    findings_merge(arena, &assessment->findings, &findings);
    for (size_t i = 0; i < work->batch->count; i++)
        unpack_changes(arena, json_array_get(json_object_get(result, "tasks"), i),
                       &work->batch->items[i]->task.changes);
}

void assess_ahead(struct arena *arena, struct step *step, const struct arrivals *batch,
                  struct cache cache, bool recalls, struct assessment *assessment)
{
    struct assessor work = {arena, step, batch, assessment, .cache = cache, .recalls = recalls};
    assessment->ahead = ask_start(work_in_child, &work, batch->deadline);
}

bool assess(struct arena *arena, struct step *step, const struct arrivals *batch,
            struct assessment *assessment)
{
    struct assessor work = {arena, step, batch, assessment, .ahead = NULL};
    struct ask *ask = assessment->ahead;
    if (ask)
        ask_supply(ask, node_pack(step->node));
    else
        ask = ask_start(work_in_child, &work, batch->deadline);
    json_t *result = ask_take(ask);
    if (result)
        unpack(&work, result);
    else
        findings_unknown(arena, &assessment->findings, "the checks %s",
                         deadline_left(batch->deadline) ? "failed" : "did not finish in time");
    assessment->ahead = ask;
    json_decref(result);
    return result != NULL;
}

void assess_abandon(struct assessment *assessment)
{
    ask_abandon(assessment->ahead);
    assessment->ahead = NULL;
}
