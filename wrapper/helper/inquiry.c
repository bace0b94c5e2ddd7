#include "helper/inquiry.h"

#include "base/ask.h"
#include "base/env.h"
#include "common/deadline.h"
#include "node/lost.h"
#include "rules/health.h"
#include "slurm/grant.h"

#include <poll.h>

enum {
    REACH_MS = 200,
    HISTORY_MS = 200,
    NVML_AFTER_MS = 150 /* CUDA takes longer to start, so no Xid can be missed */
};

/* The site can make a GPU's history refuse. A script hands its warnings down to its steps, and
 * tasks with views of their own have probes. */
static bool can_hurry(const struct step *step, const struct arrival *first)
{
    return step->door == DOOR_PLUGIN && !step->batch && !step->policy.words.deep &&
           step->policy.severity[FINDING_GPU_UNHEALTHY] == SEVERITY_UNSET &&
           !(first->grant.per_task && first->task.ranks.local_size > 1);
}

/* Slurm's numbers decide which GPUs a device cgroup shows. */
static const char *cache_key(struct arena *arena, const struct step *step,
                             const struct arrival *first)
{
    const char *library = step->policy.nvml_library;
    return arena_format(arena, "%s %ld %s %s", step->node_name,
                        env_number(&first->task.command.env, "SLURM_RESTART_COUNT", 0),
                        first->grant.numbers, library ? library : "");
}

static json_t *reach_gpus(void *argument)
{
    const struct inquiry *inquiry = argument;
    struct arena *arena = arena_create();
    struct devices devices = devices_select(arena, inquiry->recalled, inquiry->grant->list);
    bool all = devices.count > 0;
    for (size_t i = 0; all && i < devices.count; i++)
        all = gpu_is_in_reach(arena, devices.items[i].gpu);
    return json_boolean(all);
}

static void end_reach(struct inquiry *inquiry)
{
    ask_abandon(inquiry->reach);
    inquiry->reach = NULL;
}

static void start_nvml(struct arena *arena, struct inquiry *inquiry, bool hurried)
{
    inquiry->source.monitor = monitor_start(arena, inquiry->step->policy.nvml_library, hurried);
}

void inquiry_begin(struct arena *arena, struct inquiry *inquiry, const struct step *step,
                   const struct arrival *first, bool may_follow)
{
    const char *record = arrival_record(arena, first, step);
    bool may_hold = first->grant.holds_gpus || first->grant.job_id == 0;
    if (!record && (step->policy.words.mode == MODE_OFF || !may_hold))
        return;
    *inquiry = (struct inquiry){step,
                                &first->grant,
                                {step->node_name, record, NULL},
                                .follows = !record && may_follow && can_hurry(step, first),
                                .due_at = INT64_MAX};
    /* Without the kernel driver's list, only NVML could tell of a GPU that was lost since. */
    if (inquiry->follows && first->grant.numbers && lost_gpus_can_be_told()) {
        inquiry->cache = cache_in(arena, step->policy.temp_folder, step->job_id);
        inquiry->cache_key = cache_key(arena, step, first);
        inquiry->recalled = node_cache_get(arena, &inquiry->cache, inquiry->cache_key);
    }
    if (inquiry->recalled)
        inquiry->reach = ask_start(reach_gpus, inquiry, deadline_after(REACH_MS));
    else if (!record)
        start_nvml(arena, inquiry, inquiry->follows);
}

void inquiry_distrust(struct arena *arena, struct inquiry *inquiry)
{
    cache_drop(&inquiry->cache);
    inquiry->recalled = NULL;
    inquiry->follows = false;
    start_nvml(arena, inquiry, false);
}

void inquiry_await(struct arena *arena, struct inquiry *inquiry, int64_t deadline,
                   struct node *node)
{
    /* The three constants of JSON need no release. */
    if (inquiry->recalled && ask_take(inquiry->reach) != json_true())
        inquiry_distrust(arena, inquiry);
    if (inquiry->recalled)
        *node = *inquiry->recalled;
    else
        node_await(arena, &inquiry->source, deadline, node, NULL);
    inquiry->follows &= node->state == DRIVER_WORKING;
    inquiry->due_at = deadline_after(inquiry->recalled ? NVML_AFTER_MS : HISTORY_MS);
}

int inquiry_fd(const struct inquiry *inquiry)
{
    return inquiry->follows && inquiry->step->node && inquiry->source.monitor
               ? monitor_fd(inquiry->source.monitor)
               : -1;
}

int64_t inquiry_due(const struct inquiry *inquiry)
{
    return inquiry->follows ? inquiry->due_at : INT64_MAX;
}

bool inquiry_is_imminent(const struct inquiry *inquiry)
{
    return inquiry_fd(inquiry) >= 0 && !inquiry->recalled && inquiry->due_at != INT64_MAX;
}

/* The tasks are running, so nothing refuses, and what only CUDA could confirm is left to them. */
static void judge_health(struct arena *arena, const struct inquiry *inquiry,
                         const struct node *node, struct findings *findings)
{
    struct situation situation = {.node = node,
                                  .devices = devices_select(arena, node, inquiry->grant->list)};
    struct findings found = {0};
    for (size_t i = 0; i < situation.devices.count; i++)
        rules_health(arena, &situation, situation.devices.items[i].gpu, &found);
    for (size_t i = 0; i < found.count; i++) {
        if (found.items[i]->proof.kind != PROOF_FILES)
            continue;
        finding_doubt(found.items[i]);
        *ARENA_APPEND(arena, findings->items, findings->count) = found.items[i];
    }
}

bool inquiry_follow(struct arena *arena, struct inquiry *inquiry, bool passed,
                    struct findings *findings)
{
    if (!inquiry->step)
        return false;
    if (inquiry->step->node)
        end_reach(inquiry);
    if (deadline_left(inquiry_due(inquiry)) == 0) {
        inquiry->due_at = INT64_MAX;
        if (!inquiry->source.monitor)
            start_nvml(arena, inquiry, false);
    }
    if (inquiry_fd(inquiry) < 0 || !deadline_wait(inquiry_fd(inquiry), POLLIN, 0))
        return false;
    struct node *node = arena_alloc(arena, sizeof *node);
    node_await(arena, &inquiry->source, 0, node, NULL);
    inquiry->follows = false;
    if (passed)
        node_cache_put(&inquiry->cache, inquiry->cache_key, node);
    grant_name_gpus(arena, inquiry->grant, node);
    judge_health(arena, inquiry, node, findings);
    return true;
}

void inquiry_end(struct inquiry *inquiry)
{
    end_reach(inquiry);
    if (inquiry->follows && inquiry->source.monitor)
        monitor_stop(inquiry->source.monitor);
}
