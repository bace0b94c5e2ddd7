#include "helper/view.h"

#include "common/channel.h"
#include "common/client.h"
#include "common/deadline.h"
#include "report/finding.h"
#include "slurm/grant.h"

#include <poll.h>

bool view_is_partial(const struct arrival *first, const struct node *node)
{
    return first->grant.per_task && first->task.ranks.local_size > 1 && node_is_ours(node) &&
           node->state == DRIVER_WORKING && node_device_count(node) < first->grant.count;
}

/* Slurm's numbers count all of the node's GPUs, whatever a cgroup shows. */
static bool see_alike(const struct arrival *one, const struct arrival *other)
{
    return one == other || text_equal(one->grant.numbers, other->grant.numbers);
}

static bool run_alike(const struct arrival *one, const struct arrival *other)
{
    const struct strings *words = &one->task.command.argv;
    bool alike = words->count == other->task.command.argv.count;
    for (size_t i = 0; alike && i < words->count; i++)
        alike = text_equal(words->items[i], other->task.command.argv.items[i]);
    return alike;
}

/* The view in which the task is judged, or NULL. A probe has judged only its witness's command. */
static const struct view *find(const struct views *views, const struct arrival *arrival)
{
    for (size_t i = 0; i < views->count; i++) {
        const struct view *view = &views->items[i];
        if (view->witness && see_alike(view->witness, arrival) &&
            (!view->probed || run_alike(view->witness, arrival)))
            return view;
    }
    return NULL;
}

void views_add(struct arena *arena, struct views *views, struct view view)
{
    bool wanted = views->room > 0;
    for (size_t i = 0; i < views->count && view.witness; i++) {
        const struct view *other = &views->items[i];
        wanted &= !other->monitor || !other->witness || !see_alike(other->witness, view.witness);
    }
    if (view.monitor && wanted) {
        views->room--;
    } else if (view.monitor) {
        monitor_stop(view.monitor);
        view.monitor = NULL;
    }
    *ARENA_APPEND(arena, views->items, views->count) = view;
}

void views_dismiss(const struct views *views)
{
    for (size_t i = 0; i < views->count; i++) {
        if (views->items[i].monitor)
            monitor_dismiss(views->items[i].monitor);
    }
}

void views_stop(struct views *views)
{
    for (size_t i = 0; i < views->count; i++) {
        if (views->items[i].monitor)
            monitor_stop(views->items[i].monitor);
    }
}

/* The stream to the probe that the task starts, which then has its request; or -1. */
static int start_probe(const struct arrival *arrival, int64_t deadline)
{
    struct wire order = {0};
    struct note note;
    int fds[NOTE_FDS] = {-1, -1};
    wire_add(&order, "probe", "yes");
    if (deadline_left(deadline) > 0 && wire_send(&order, arrival->stream, deadline) &&
        deadline_wait(arrival->stream, POLLIN, deadline) &&
        note_receive(arrival->stream, &note, fds) == NOTE_TAKEN &&
        !arrival_forward(arrival, fds[0], deadline))
        close_fd(&fds[0]);
    wire_free(&order);
    close_fd(&fds[1]);
    return fds[0];
}

/* A probe sends its node as any monitor does, and then its findings. */
static struct view hear_probe(struct arena *arena, const struct step *step,
                              const struct arrival *witness, int stream, int64_t deadline,
                              struct findings *findings)
{
    struct node *node = arena_alloc(arena, sizeof *node);
    struct monitor *monitor = monitor_adopt(arena, stream);
    struct wire reply = {0};
    monitor_node(monitor, arena, deadline, node);
    if (monitor_fd(monitor) >= 0 && wire_receive(&reply, stream, deadline) &&
        wire_get(&reply, "findings")) {
        json_t *packed = json_loads(wire_get(&reply, "findings"), 0, NULL);
        struct findings found = {0};
        findings_unpack(arena, packed, &found);
        findings_merge(arena, findings, &found);
        json_decref(packed);
    } else {
        *node = (struct node){.trouble = "a task's own view of them did not come in time"};
        findings_unknown(arena, findings, "the GPUs: %s", node->trouble);
        monitor_stop(monitor);
        monitor = NULL;
    }
    wire_free(&reply);
    node->name = step->node_name;
    grant_name_gpus(arena, &witness->grant, node);
    return (struct view){witness, node, monitor, true};
}

/* Starts probes for as many new views as there is room for, and hears them. False if none is left.
 */
static bool take_turn(struct arena *arena, struct views *views, const struct step *step,
                      const struct arrivals *batch, int64_t deadline, struct findings *findings)
{
    struct views turn = {0};
    int *streams = arena_array(arena, batch->count, sizeof *streams);
    for (size_t i = 0; i < batch->count && (turn.count == 0 || turn.count < views->room); i++) {
        const struct arrival *arrival = batch->items[i];
        if (find(views, arrival) || find(&turn, arrival))
            continue;
        streams[turn.count] = start_probe(arrival, deadline);
        *ARENA_APPEND(arena, turn.items, turn.count) =
            (struct view){.witness = arrival, .probed = true};
    }
    for (size_t i = 0; i < turn.count; i++)
        views_add(arena, views,
                  hear_probe(arena, step, turn.items[i].witness, streams[i], deadline, findings));
    return turn.count > 0;
}

void views_collect(struct arena *arena, struct views *views, const struct step *step,
                   const struct arrivals *batch, struct findings *findings)
{
    int64_t deadline = batch->deadline - deadline_left(batch->deadline) / 5;
    while (take_turn(arena, views, step, batch, deadline, findings))
        continue;
    for (size_t i = 0; i < batch->count; i++) {
        const struct view *view = find(views, batch->items[i]);
        arrival_place(arena, batch->items[i], step, view->node);
        batch->items[i]->probed = view->probed;
    }
}

struct view_probe {
    struct arena *arena;
    int stream;
    struct step step;
    struct arrivals batch;
    struct assessment assessment;
};

static void judge_view(void *context, struct node *node)
{
    struct view_probe *probe = context;
    struct wire reply = {0};
    node->name = probe->step.node_name;
    grant_name_gpus(probe->arena, &probe->batch.items[0]->grant, node);
    probe->step.node = node;
    arrival_place(probe->arena, probe->batch.items[0], &probe->step, node);
    assess(probe->arena, &probe->step, &probe->batch, &probe->assessment);
    wire_add(&reply, "findings",
             json_take_text(probe->arena, findings_pack(&probe->assessment.findings), false));
    wire_send(&reply, probe->stream, probe->batch.deadline);
    wire_free(&reply);
    assess_abandon(&probe->assessment);
}

void view_probe(struct arena *arena, int stream)
{
    struct wire request = {0};
    bool asked = wire_receive(&request, stream, deadline_after(DEADLINE_MS));
    enum door door = wire_get(&request, "local_rank") ? DOOR_PLUGIN : DOOR_LAUNCHER;
    struct arrival *arrival = asked ? arrival_read(arena, door, &request, NULL) : NULL;
    wire_free(&request);
    if (!arrival)
        return;
    struct view_probe probe = {arena, stream, .batch = {&arrival, 1, false, arrival->deadline}};
    arrival_begin_step(arena, door, arrival, &probe.step);
    probe.step.own_views = true;
    /* Its child is forked before NVML has started threads. */
    assess_ahead(arena, &probe.step, &probe.batch, (struct cache){0}, false, &probe.assessment);
    monitor_become(stream, probe.step.policy.nvml_library, judge_view, &probe);
}
