#include "common/client.h"

#include "common/answer.h"
#include "common/channel.h"
#include "common/child.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STACK_BYTES = 64 * 1024
};

int64_t client_allowance(int64_t usual, const struct words *words)
{
    return usual + (words->deep ? DEEP_DEADLINE_MS : 0);
}

struct helper_start {
    bool (*become_user)(void);
    const char *path;
    const char *role;
    int socket;
    int lifeline;
};

/* For the two processes that borrow the caller's memory. */
struct borrowed_start {
    struct helper_start start;
    _Alignas(16) char middle_stack[STACK_BYTES];
    char helper_stack[STACK_BYTES];
};

/* This runs in a child of a process with threads, so it makes system calls and nothing else. */
static bool prepare_helper(const struct helper_start *start)
{
    int socket = fcntl(start->socket, F_DUPFD, HELPER_LIFELINE_FD + 1);
    int lifeline = fcntl(start->lifeline, F_DUPFD, HELPER_LIFELINE_FD + 1);
    if (dup2(socket, HELPER_FD) < 0 ||
        dup2(lifeline >= 0 ? lifeline : socket, HELPER_LIFELINE_FD) < 0)
        return false;
    close_fds_from(HELPER_LIFELINE_FD + 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    if ((start->become_user && !start->become_user()) ||
        open("/dev/null", O_RDWR) != STDIN_FILENO || dup2(STDIN_FILENO, STDOUT_FILENO) < 0 ||
        dup2(STDIN_FILENO, STDERR_FILENO) < 0 ||
        (lifeline < 0 && dup2(STDIN_FILENO, HELPER_LIFELINE_FD) < 0))
        return false;
    if (lifeline >= 0) {
        fcntl(HELPER_LIFELINE_FD, F_SETOWN, -getpgrp());
        fcntl(HELPER_LIFELINE_FD, F_SETSIG, SIGKILL);
        fcntl(HELPER_LIFELINE_FD, F_SETFL, O_ASYNC);
    }
    return chdir("/") == 0;
}

static int execute_helper(void *argument)
{
    const struct helper_start *start = argument;
    char *const argv[] = {"gpu-check", "helper", (char *)start->role, NULL};
    char *const nothing[] = {NULL};
    return execve(start->path, argv, nothing);
}

/* This and the next return the process in the middle, whose end makes the helper an orphan. */
static pid_t start_by_copying(struct helper_start *start)
{
    pid_t middle = fork();
    if (middle != 0)
        return middle;
    if (setsid() > 0 && fork() == 0 && prepare_helper(start))
        execute_helper(start);
    _exit(0);
}

/* The caller stands still until this returns, and shares errno with both. So all is done here but
 * the exec, which a file system can hold up for ever. */
static int borrow_again(void *argument)
{
    struct borrowed_start *room = argument;
    if (setsid() > 0 && prepare_helper(&room->start))
        clone(execute_helper, room->helper_stack + STACK_BYTES, CLONE_VM | SIGCHLD, &room->start);
    return 0;
}

static pid_t start_by_borrowing(struct helper_start *start)
{
    static struct borrowed_start room;
    room.start = *start;
    return clone(borrow_again, room.middle_stack + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD,
                 &room);
}

static void spawn(pid_t (*start_middle)(struct helper_start *), struct helper_start start)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t middle = start_middle(&start);
    if (middle > 0) {
        /* The program must not start with our child's SIGCHLD pending. */
        sigset_t child;
        sigemptyset(&child);
        sigaddset(&child, SIGCHLD);
        waitpid(middle, NULL, 0);
        sigtimedwait(&child, NULL, &(struct timespec){0});
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void client_spawn(const char *path, const char *role, int socket, int lifeline)
{
    client_spawn_as(NULL, path, role, socket, lifeline);
}

void client_spawn_once(const char *path, const char *role, int socket, int lifeline)
{
    spawn(start_by_borrowing, (struct helper_start){NULL, path, role, socket, lifeline});
}

void client_spawn_as(bool (*become_user)(void), const char *path, const char *role, int socket,
                     int lifeline)
{
    spawn(start_by_copying, (struct helper_start){become_user, path, role, socket, lifeline});
}

bool client_in_terminal(void)
{
    struct stat status;
    int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    bool has_terminal = terminal >= 0;
    close_fd(&terminal);
    return has_terminal || (fstat(STDERR_FILENO, &status) == 0 && S_ISCHR(status.st_mode));
}

void client_describe(struct wire *request, char *const *argv, char *const *env, int64_t deadline)
{
    char cwd[PATH_MAX];
    wire_add_number(request, "deadline", deadline);
    wire_add_number(request, "pid", getpid());
    wire_add_number(request, "parent", getppid());
    wire_add(request, "cwd", getcwd(cwd, sizeof cwd));
    for (; argv && *argv; argv++)
        wire_add(request, "arg", *argv);
    for (; env && *env; env++)
        wire_add(request, "env", *env);
}

static void start_probe(int stream, const char *path, struct note note, int64_t deadline)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    client_spawn(path, "probe", ends[1], -1);
    note.kind = NOTE_PROBE;
    note_send(stream, note, ends, 1, deadline);
    close(ends[0]);
    close(ends[1]);
}

bool client_ask(int channel, const char *path, const struct wire *request, struct wire *answer)
{
    int64_t deadline = wire_number(wire_get(request, "deadline"));
    struct note note = {NOTE_HELLO, (int32_t)wire_number(wire_get(request, "local_rank")), 0};
    int count = fcntl(STDERR_FILENO, F_GETFD) == 0 ? 2 : 1;
    int ends[2];
    *answer = (struct wire){0};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    bool sent = note_send(channel, note, (int[]){ends[1], STDERR_FILENO}, count, deadline);
    close(ends[1]);
    bool answered =
        sent && wire_send(request, ends[0], deadline) && wire_receive(answer, ends[0], deadline);
    if (answered && wire_get(answer, "probe")) {
        wire_free(answer);
        start_probe(ends[0], path, note, deadline);
        answered = wire_receive(answer, ends[0], deadline);
    }
    close(ends[0]);
    return answered && answer_is_valid(answer);
}
