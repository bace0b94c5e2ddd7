#include "node/monitor.h"

#include "common/child.h"
#include "common/deadline.h"
#include "common/wire.h"
#include "node/nvml.h"
#include "node/record.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define ACTIVITY_FORMAT "[bb ffffff iiii]"

enum {
    ASK_USAGE = '?',
    ASK_ACTIVITY = '!',
    MESSAGE_MS = 1000, /* for the rest of a message that has begun */
    LEAVING_MS = 50
};

struct monitor {
    struct child child;
    bool usage_asked;
    bool activity_asked;
};

/* In the process that holds NVML, the way to the one that listens. */
static int upward = STDOUT_FILENO;

/* Sends and frees the message. */
static void send_up(struct wire *message)
{
    static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&sending);
    if (!wire_send(message, upward, deadline_after(3600 * 1000)))
        _exit(1);
    pthread_mutex_unlock(&sending);
    wire_free(message);
}

static void add_activity(struct arena *arena, const struct node *node, struct wire *message)
{
    json_t *list = json_array();
    for (size_t i = 0; i < node->gpu_count; i++) {
        const struct activity *it = &node->gpus[i].activity;
        json_array_append_new(list, json_pack(ACTIVITY_FORMAT, it->known, it->detailed, it->active,
                                              it->multiprocessors, it->integer, it->arithmetic,
                                              it->memory, it->link_mib, it->slowdown, it->clock_mhz,
                                              it->top_clock_mhz, it->celsius));
    }
    wire_add(message, "activity", json_take_text(arena, list, false));
}

static void read_activity(const char *text, struct node *node)
{
    json_t *list = json_loads(text, 0, NULL);
    for (size_t i = 0; i < node->gpu_count; i++) {
        struct activity *it = &node->gpus[i].activity;
        int known = 0;
        int detailed = 0;
        json_unpack(json_array_get(list, i), ACTIVITY_FORMAT, &known, &detailed, &it->active,
                    &it->multiprocessors, &it->integer, &it->arithmetic, &it->memory, &it->link_mib,
                    &it->slowdown, &it->clock_mhz, &it->top_clock_mhz, &it->celsius);
        it->known = known;
        it->detailed = detailed;
    }
    json_decref(list);
}

static void send_node(struct arena *arena, const struct node *node, char question)
{
    struct wire message = {0};
    if (question == ASK_ACTIVITY)
        add_activity(arena, node, &message);
    wire_add(&message, "node", json_take_text(arena, node_pack(node), false));
    send_up(&message);
}

static void *pass_xids(void *nvml)
{
    struct xid_event xid;
    while (nvml_next_xid(nvml, &xid)) {
        struct wire message = {0};
        wire_add_number(&message, "xid", xid.number);
        wire_add_number(&message, "instance", xid.instance);
        wire_add(&message, "uuid", xid.uuid);
        send_up(&message);
    }
    return NULL;
}

static void serve(const char *library, bool hurried, monitor_opened *opened, void *context)
{
    struct arena *arena = arena_create();
    struct node node = {.name = node_own_name(arena)};
    struct nvml *nvml = nvml_open(arena, library, &node);
    pthread_t thread;
    char question;
    if (nvml && hurried)
        send_node(arena, &node, ASK_USAGE);
    if (nvml)
        nvml_add_history(nvml);
    send_node(arena, &node, ASK_USAGE);
    if (opened)
        opened(context, &node);
    if (nvml && nvml_listen(nvml))
        pthread_create(&thread, NULL, pass_xids, nvml);
    while (nvml && read(upward, &question, 1) == 1) {
        struct arena *scratch = arena_create();
        node = nvml_usage(scratch, nvml, question == ASK_ACTIVITY);
        send_node(scratch, &node, question);
        arena_destroy(scratch);
    }
}

static int serve_parent(void *library)
{
    serve(library, false, NULL, NULL);
    return 0;
}

static int serve_hurried_parent(void *library)
{
    serve(library, true, NULL, NULL);
    return 0;
}

static void *end_at_hang_up(void *nothing)
{
    struct pollfd other_end = {.fd = upward, .events = POLLRDHUP};
    while (poll(&other_end, 1, -1) <= 0)
        continue;
    kill(getpid(), SIGKILL);
    return nothing;
}

void monitor_become(int stream, const char *library, monitor_opened *opened, void *context)
{
    pthread_t thread;
    upward = stream;
    if (pthread_create(&thread, NULL, end_at_hang_up, NULL) == 0)
        serve(library, false, opened, context);
    /* NVML's own handlers at exit could wait for the thread that listens for Xids. */
    _exit(0);
}

const char *node_own_name(struct arena *arena)
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    return arena_copy_bytes(arena, name, strcspn(name, "."));
}

struct monitor *monitor_start(struct arena *arena, const char *library, bool hurried)
{
    struct monitor *monitor = arena_alloc(arena, sizeof *monitor);
    child_start(&monitor->child, hurried ? serve_hurried_parent : serve_parent, (void *)library,
                -1);
    return monitor;
}

struct monitor *monitor_adopt(struct arena *arena, int stream)
{
    struct monitor *monitor = arena_alloc(arena, sizeof *monitor);
    monitor->child.fd = stream;
    return monitor;
}

static bool read_event(struct arena *arena, const struct wire *message, struct monitor_event *event)
{
    *event = (struct monitor_event){.kind = MONITOR_XID,
                                    .xid = (long)wire_number(wire_get(message, "xid")),
                                    .instance = (long)wire_number(wire_get(message, "instance")),
                                    .uuid = arena_copy(arena, wire_get(message, "uuid"))};
    if (event->xid >= 0)
        return true;
    const char *text = wire_get(message, "node");
    const char *activity = wire_get(message, "activity");
    event->kind = activity ? MONITOR_ACTIVITY : MONITOR_USAGE;
    if (!text || !node_unpack(arena, json_loads(text, 0, NULL), &event->node))
        return false;
    if (activity)
        read_activity(activity, &event->node);
    return true;
}

bool monitor_next(struct monitor *monitor, struct arena *arena, int64_t deadline,
                  struct monitor_event *event)
{
    struct wire message;
    if (monitor->child.fd < 0 || !deadline_wait(monitor->child.fd, POLLIN, deadline))
        return false;
    bool taken = wire_receive(&message, monitor->child.fd, deadline_after(MESSAGE_MS)) &&
                 read_event(arena, &message, event);
    wire_free(&message);
    if (!taken)
        monitor_stop(monitor);
    else if (event->kind == MONITOR_USAGE)
        monitor->usage_asked = false;
    else if (event->kind == MONITOR_ACTIVITY)
        monitor->activity_asked = false;
    return taken;
}

void monitor_node(struct monitor *monitor, struct arena *arena, int64_t deadline, struct node *node)
{
    struct monitor_event event;
    if (monitor_next(monitor, arena, deadline, &event)) {
        *node = event.node;
        return;
    }
    *node = (struct node){.name = node_own_name(arena),
                          .trouble = monitor->child.fd < 0 ? "NVML failed without an answer"
                                                           : "NVML did not answer in time"};
    monitor_stop(monitor);
}

int monitor_fd(const struct monitor *monitor)
{
    return monitor->child.fd;
}

/* Questions do not pile up behind a wedged driver. */
static void ask(const struct monitor *monitor, char question, bool *asked)
{
    if (monitor->child.fd >= 0 && !*asked)
        *asked = send(monitor->child.fd, &question, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

void monitor_ask_usage(struct monitor *monitor)
{
    ask(monitor, ASK_USAGE, &monitor->usage_asked);
}

void monitor_ask_activity(struct monitor *monitor)
{
    ask(monitor, ASK_ACTIVITY, &monitor->activity_asked);
}

bool monitor_xid_concerns(const struct monitor_event *event, const struct device *device)
{
    long instance = device->slice ? device_instance(device) : -1;
    return text_equal(device->gpu->uuid, event->uuid) &&
           (event->instance < 0 || instance < 0 || event->instance == instance);
}

void monitor_stop(struct monitor *monitor)
{
    /* An adopted one ends itself at this, and its end of the stream goes with it. */
    if (monitor->child.pid == 0 && shutdown(monitor->child.fd, SHUT_WR) == 0)
        deadline_wait(monitor->child.fd, 0, deadline_after(LEAVING_MS));
    child_abandon(&monitor->child);
}

void monitor_dismiss(const struct monitor *monitor)
{
    if (monitor->child.pid > 0)
        child_dismiss(&monitor->child);
    else
        shutdown(monitor->child.fd, SHUT_WR);
}
