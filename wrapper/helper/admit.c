#include "helper/admit.h"

#include "common/channel.h"
#include "common/deadline.h"
#include "common/room.h"
#include "facts/cpus.h"
#include "helper/finisher.h"
#include "report/start.h"
#include "slurm/grant.h"

void admit_begin(struct admission *admission, enum door door, const struct arrival *first)
{
    struct step *step = &admission->step;
    arrival_begin_step(admission->arena, door, first, step);
    admission->reporter = reporter_create(admission->arena, step);
    admission->views.room = room_for_monitors(wire_number(wire_get(&first->request, "memory_mib")));
    inquiry_begin(admission->arena, &admission->inquiry, step, first, admission->views.room > 0);
    binding_prepare();
}

/* NULL if it has yet to come, as it may at the launcher's door. */
static const struct arrival *find_starter(const struct arrivals *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->items[i]->starter)
            return batch->items[i];
    }
    return NULL;
}

static const struct node *find_node(struct admission *admission, const struct arrivals *batch)
{
    struct node *node = arena_alloc(admission->arena, sizeof *node);
    struct step *step = &admission->step;
    *node = (struct node){.name = step->node_name, .trouble = "the step holds none"};
    if (!admission->inquiry.step)
        return node;
    int64_t deadline = batch->deadline - deadline_left(batch->deadline) / 4;
    inquiry_await(admission->arena, &admission->inquiry, deadline, node);
    if (node->state == DRIVER_UNKNOWN)
        sitelog_trouble(step, node->trouble);
    if (wire_get(&batch->items[0]->request, "named"))
        step->node_name = node->name;
    node->name = step->node_name;
    const struct arrival *starter = find_starter(batch);
    grant_name_gpus(admission->arena, &(starter ? starter : batch->items[0])->grant, node);
    struct monitor *monitor = admission->inquiry.follows ? NULL : admission->inquiry.source.monitor;
    views_add(admission->arena, &admission->views, (struct view){starter, node, monitor, false});
    return node;
}

static void examine(struct admission *admission, const struct arrivals *batch,
                    struct assessment *assessment)
{
    struct step *step = &admission->step;
    if (view_is_partial(batch->items[0], step->node)) {
        step->own_views = step->door == DOOR_PLUGIN;
        assess_abandon(assessment);
        views_collect(admission->arena, &admission->views, step, batch, &assessment->findings);
    }
    /* A check that gives up by itself does so in the last tenth of the time. */
    int64_t late = batch->deadline - deadline_left(batch->deadline) / 5;
    const struct strings *unknown = &assessment->findings.unknown;
    if (!assess(admission->arena, step, batch, assessment) ||
        (deadline_left(late) == 0 && unknown->count > 0))
        sitelog_trouble(step, unknown->items[unknown->count - 1]);
    if (!batch->whole && step->policy.words.bind != BIND_NONE)
        strings_add(admission->arena, &assessment->binding.trouble,
                    "not every task arrived in time, so none is bound");
}

static void note_once(struct admission *admission, int fd, const char *kind, const char *text)
{
    if (!strings_has(&admission->noted, text))
        reporter_note(admission->reporter, fd, "%s%s", kind, text);
    strings_add_once(admission->arena, &admission->noted, text);
}

static void tell_start(struct admission *admission, const struct arrivals *batch,
                       const struct assessment *assessment, int fd)
{
    const struct step *step = &admission->step;
    const struct findings *findings = &assessment->findings;
    for (size_t i = 0; i < assessment->binding.trouble.count; i++)
        note_once(admission, fd, "warning: ", assessment->binding.trouble.items[i]);
    for (size_t i = 0; i < assessment->binding.verbose.count; i++)
        reporter_note(admission->reporter, fd, "%s", assessment->binding.verbose.items[i]);
    for (size_t i = 0; i < findings->unknown.count && step->policy.words.verbose; i++)
        note_once(admission, fd, "not judged: ", findings->unknown.items[i]);
    for (size_t i = 0; i < batch->count && step->policy.typed; i++) {
        const struct task *task = &batch->items[i]->task;
        if (task->ranks.rank == 0 && !assessment->daemons)
            reporter_note(admission->reporter, fd, "%s",
                          start_text(admission->arena, step, task, findings, assessment->program,
                                     assessment->binding.summary));
    }
}

static void tell(struct admission *admission, const struct arrivals *batch,
                 const struct assessment *assessment)
{
    const struct policy *policy = &admission->step.policy;
    const struct findings *findings = &assessment->findings;
    const struct finding *refusal = policy_refusal(policy, findings);
    int fd = batch->items[0]->task.stderr_fd;
    if (wire_get(&batch->items[0]->request, "json")) {
        reporter_verdict(admission->reporter, fd, findings);
        fd = -1;
    }
    for (size_t i = 0; i < findings->count; i++) {
        bool refuses = refusal && policy_severity(policy, findings->items[i]) == SEVERITY_ERROR;
        reporter_tell(admission->reporter, fd, findings->items[i],
                      refuses ? ACTION_REFUSED : ACTION_PRINTED);
    }
    if (refusal) {
        admission->refusal = fault_name(refusal->fault);
        reporter_refusal(admission->reporter, fd, "the program was not started");
    } else if (!assessment->aside) {
        tell_start(admission, batch, assessment, fd);
    }
}

/* What `gpu-check run`, further in, needs in order to act as the plugin did. */
static void pass_on(struct arena *arena, struct arrival *arrival)
{
    static const char *const names[][2] = {
        {"words", "GPU_CHECK_WORDS"}, {"node", "GPU_CHECK_NODE"}, {"config", "GPU_CHECK_CONFIG"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = wire_get(&arrival->request, names[i][0]);
        if (value)
            changes_set(arena, &arrival->task.changes, names[i][1], value, NULL);
    }
}

static void prepare(struct admission *admission, struct arrival *arrival, bool watched)
{
    struct arena *arena = admission->arena;
    struct task *task = &arrival->task;
    /* The watcher also writes the report of a refused step. */
    bool first = !admission->watch;
    if (first && (watched || (admission->refusal && admission->step.policy.words.report)))
        admission->watch = watch_create(&admission->step, admission->reporter);
    watched = watched && admission->watch;
    if (watched) {
        for (size_t i = 0; i < admission->views.count; i++)
            watch_listen(admission->watch, admission->views.items[i].monitor);
        watch_add(admission->watch, arena, task);
        finisher_enter(admission->watch, &admission->step, task, first);
    } else {
        watch_leave(arena, task);
    }
    if (admission->step.door == DOOR_PLUGIN)
        pass_on(arena, arrival);
    if (!task->launches) /* Open MPI discards its daemons' output, so ranks must say it again */
        reporter_hand_down(admission->reporter, &task->changes);
    changes_seal(arena, &task->changes, &task->command.env);
    if (!watched)
        close_fd(&task->stderr_fd);
}

static void answer(const struct admission *admission, struct arrival *arrival, bool has_watcher)
{
    const struct changes *changes = &arrival->task.changes;
    struct wire wire = {0};
    struct cpus cpus = {0};
    wire_add(&wire, "verdict", admission->refusal ? admission->refusal : "go");
    if (has_watcher && admission->step.door == DOOR_PLUGIN)
        wire_add(&wire, "finish", finisher_place(admission->arena, &admission->step));
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (change->value)
            wire_add(&wire, "set",
                     arena_format(admission->arena, "%s=%s", change->name, change->value));
        else
            wire_add(&wire, "unset", change->name);
    }
    if (changes->cpus)
        cpus_parse(changes->cpus, &cpus);
    for (int cpu = -1; (cpu = cpus_next(&cpus, cpu)) >= 0;)
        wire_add_number(&wire, "cpu", cpu);
    wire_send(&wire, arrival->stream, arrival->deadline);
    wire_free(&wire);
    close_fd(&arrival->stream);
}

static void judge(struct admission *admission, const struct arrivals *batch, bool on,
                  struct assessment *assessment)
{
    struct step *step = &admission->step;
    const struct inquiry *inquiry = &admission->inquiry;
    bool recalls = inquiry->recalled != NULL;
    if (!step->node && inquiry->step && !inquiry->source.record)
        assess_ahead(admission->arena, step, batch, inquiry->cache, recalls, assessment);
    if (!step->node)
        step->node = find_node(admission, batch);
    /* The cache was dropped meanwhile, and the child may have read from it. */
    if (recalls && !inquiry->recalled)
        assess_abandon(assessment);
    for (size_t i = 0; i < batch->count; i++)
        arrival_place(admission->arena, batch->items[i], step, step->node);
    if (on)
        examine(admission, batch, assessment);
}

/* Nothing is said on the strength of cached facts. */
static void judge_afresh(struct admission *admission, const struct arrivals *batch,
                         struct assessment *assessment)
{
    assess_abandon(assessment);
    inquiry_end(&admission->inquiry);
    inquiry_distrust(admission->arena, &admission->inquiry);
    admission->step.node = NULL;
    admission->views.count = 0;
    *assessment = (struct assessment){0};
    for (size_t i = 0; i < batch->count; i++)
        batch->items[i]->task.changes = (struct changes){0};
    judge(admission, batch, true, assessment);
}

void admit_follow(struct admission *admission)
{
    struct inquiry *inquiry = &admission->inquiry;
    struct findings findings = {0};
    if (!inquiry_follow(admission->arena, inquiry, admission->passed, &findings))
        return;
    views_add(admission->arena, &admission->views,
              (struct view){.monitor = inquiry->source.monitor});
    if (admission->watch) {
        watch_listen(admission->watch, inquiry->source.monitor);
        watch_tell(admission->watch, &findings);
    }
}

void admit(struct admission *admission, const struct arrivals *batch)
{
    struct step *step = &admission->step;
    struct assessment assessment = {0};
    bool on = step->policy.words.mode != MODE_OFF && !admission->refusal;
    for (size_t i = 0; i < batch->count; i++)
        *ARENA_APPEND(admission->arena, step->tasks, step->task_count) = &batch->items[i]->task;
    judge(admission, batch, on, &assessment);
    if (on && step->node->source == SOURCE_CACHE &&
        (assessment.findings.count > 0 || !batch->whole))
        judge_afresh(admission, batch, &assessment);
    admission->passed = on && assessment.findings.count == 0;
    if (assessment.findings.count > 0)
        cache_drop(&admission->inquiry.cache);
    if (step->task_count == batch->count)
        step->check_ms = deadline_now() - step->started;
    /* A task that gave up waiting has started, and must not be told that it was refused. */
    for (size_t i = 0; i < batch->count; i++)
        on = on && deadline_left(batch->items[i]->deadline) > 0;
    if (on)
        tell(admission, batch, &assessment);
    for (size_t i = 0; i < batch->count; i++) {
        struct arrival *arrival = batch->items[i];
        bool watched = on && !admission->refusal && !assessment.aside &&
                       (arrival->task.holds_gpus || step->door == DOOR_LAUNCHER);
        arrival->task.uses_cuda = assessment.program != NULL;
        arrival->task.launches = assessment.daemons;
        arrival->task.foresight = assessment.foresight;
        prepare(admission, arrival, watched);
        answer(admission, arrival, watched || (on && assessment.aside));
    }
    assess_abandon(&assessment);
}
