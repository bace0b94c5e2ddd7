#include "plugin/task.h"

#include "common/answer.h"
#include "common/channel.h"
#include "common/client.h"
#include "common/deadline.h"
#include "common/room.h"
#include "common/words.h"
#include "plugin/finisher.h"
#include "plugin/option.h"

#include <signal.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <unistd.h>

/* slurmstepd's own settings. SPANK has no call for them, but the type is public, and a plugin is
 * loaded only by the release that it was built for. */
extern slurm_conf_t slurm_conf __attribute__((weak));

/* The site's TaskProlog runs after us, and may change any variable. */
static bool may_have_prolog(void)
{
    return !&slurm_conf || slurm_conf.task_prolog;
}

static bool is_job_user(spank_t spank)
{
    uid_t user = 0;
    uid_t real = 0;
    uid_t effective = 0;
    uid_t saved = 0;
    return spank_get_item(spank, S_JOB_UID, &user) == ESPANK_SUCCESS &&
           getresuid(&real, &effective, &saved) == 0 && real == user && effective == user &&
           saved == user;
}

static void add_item(struct wire *request, const char *key, spank_t spank, spank_item_t item)
{
    uint32_t value = 0;
    if (spank_get_item(spank, item, &value) == ESPANK_SUCCESS)
        wire_add_number(request, key, value);
}

static long long memory_mib(spank_t spank)
{
    uint64_t step = 0;
    uint64_t job = 0;
    char **env = NULL;
    spank_get_item(spank, S_STEP_ALLOC_MEM, &step);
    spank_get_item(spank, S_JOB_ALLOC_MEM, &job);
    spank_get_item(spank, S_JOB_ENV, &env);
    return step || job ? (long long)(step ? step : job) : room_memory_by_variables(env);
}

static void describe(struct wire *request, spank_t spank, const struct arguments *arguments,
                     const struct step_link *link, int64_t deadline)
{
    int count = 0;
    char **argv = NULL;
    char **env = NULL;
    wire_add(request, "words", option_words());
    wire_add(request, "origin", link->origin);
    wire_add(request, "container", link->container.asked ? "yes" : NULL);
    wire_add(request, "container-image", link->container.image);
    wire_add(request, "container-mounts", link->container.mounts);
    wire_add(request, "container-workdir", link->container.workdir);
    wire_add(request, "prolog", may_have_prolog() ? "yes" : NULL);
    wire_add(request, "terminal", client_in_terminal() ? "yes" : NULL);
    wire_add(request, "config", arguments->config);
    wire_add(request, "node", arguments->node);
    add_item(request, "job", spank, S_JOB_ID);
    add_item(request, "step", spank, S_JOB_STEPID);
    add_item(request, "local_rank", spank, S_TASK_ID);
    add_item(request, "local_size", spank, S_JOB_LOCAL_TASK_COUNT);
    wire_add_number(request, "memory_mib", memory_mib(spank));
    spank_get_item(spank, S_JOB_ARGV, &count, &argv);
    spank_get_item(spank, S_JOB_ENV, &env);
    client_describe(request, argv, env, deadline);
}

static void set_variable(void *spank, const char *name, const char *value)
{
    if (value)
        spank_setenv(spank, name, value, 1);
    else
        spank_unsetenv(spank, name);
}

/* True in the one task that does it. */
static bool start_helper(const struct arguments *arguments, const struct step_link *link)
{
    struct note note;
    int fds[NOTE_FDS];
    if (note_receive(link->parked, &note, fds) != NOTE_TAKEN)
        return false;
    client_spawn_once(arguments->helper, "step", fds[0], link->lifeline);
    close_fd(&fds[0]);
    return true;
}

/* With the serving end closed, slurmstepd does not wait for a helper at the step's end. */
static void decline_helper(const struct step_link *link)
{
    struct note note;
    int fds[NOTE_FDS];
    note_receive(link->parked, &note, fds);
    close_fd(&fds[0]);
}

static bool is_spoken_to(const struct words *words)
{
    return option_words() && words->mode != MODE_OFF && words->mode != MODE_LOG;
}

static bool has_room(spank_t spank, const struct words *words)
{
    char **env = NULL;
    uint32_t rank = 0;
    spank_get_item(spank, S_JOB_ENV, &env);
    spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
    const char *limit = room_lacking_in_task(env, memory_mib(spank));
    if (limit && rank == 0 && is_spoken_to(words))
        dprintf(STDERR_FILENO, "gpu-check: " ROOM_NOTICE "\n", limit);
    return !limit;
}

static void admit_failure(const struct arguments *arguments, const struct words *words)
{
    slurm_info("gpu-check: %s gave no usable answer; a step starts unchecked", arguments->helper);
    if (is_spoken_to(words))
        dprintf(STDERR_FILENO, "gpu-check: unknown: %s gave no usable answer; starting unchecked\n",
                arguments->helper);
}

/* Slurm 24.11 leaves slurmstepd's handlers in the task until the exec. They would swallow an
 * scancel that comes while the task waits, and the program would then start all the same. */
static void heed_ending_signals(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction now;
        if (sigaction(signals[i], NULL, &now) == 0 && now.sa_handler != SIG_IGN)
            signal(signals[i], SIG_DFL);
    }
}

void task_start(spank_t spank, const struct arguments *arguments, const struct step_link *link)
{
    struct words words = {0};
    struct wire request = {0};
    struct wire answer = {0};
    char message[512];
    if (!is_job_user(spank))
        return;
    heed_ending_signals();
    words_parse(option_words(), &words, message, sizeof message);
    if (!has_room(spank, &words)) {
        decline_helper(link);
        return;
    }
    int64_t deadline = deadline_after(client_allowance(arguments->deadline_ms, &words));
    bool first = start_helper(arguments, link);
    wire_add(&request, "starter", first ? "yes" : NULL);
    describe(&request, spank, arguments, link, deadline);
    if (!client_ask(link->channel, arguments->helper, &request, &answer)) {
        if (first)
            admit_failure(arguments, &words);
    } else if (answer_refusal(&answer)) {
        /* Returning an error would give status 1, and from other callbacks drain the node. */
        _exit(answer_refusal(&answer));
    } else {
        if (first && wire_get(&answer, "finish"))
            finisher_park(wire_get(&answer, "finish"), link->channel);
        answer_apply(&answer, set_variable, spank);
    }
    wire_free(&request);
    wire_free(&answer);
}
