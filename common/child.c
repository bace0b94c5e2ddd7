#include "common/child.h"

#include "common/deadline.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void close_fds_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    /* Before Linux 5.9. The limit can be a billion; descriptors are given out from the bottom, so
     * a long run of closed ones is the end. */
    for (int fd = first, closed = 0; closed < 4096; fd++)
        closed = close(fd) == 0 ? 0 : closed + 1;
}

static void become_child(pid_t parent, int output, int keep)
{
    const struct rlimit no_core = {0, 0};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    setrlimit(RLIMIT_CORE, &no_core);

    output = fcntl(output, F_DUPFD, CHILD_KEPT_FD + 1);
    if (keep >= 0)
        keep = fcntl(keep, F_DUPFD, CHILD_KEPT_FD + 1);
    int null = open("/dev/null", O_RDWR);
    if (output < 0 || null < 0)
        _exit(1);
    dup2(null, STDIN_FILENO);
    dup2(null, STDERR_FILENO);
    dup2(output, STDOUT_FILENO);
    if (keep >= 0)
        dup2(keep, CHILD_KEPT_FD);
    close_fds_from(keep >= 0 ? CHILD_KEPT_FD + 1 : CHILD_KEPT_FD);
}

bool child_start(struct child *child, int (*body)(void *), void *argument, int keep)
{
    int ends[2];
    *child = (struct child){.fd = -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        become_child(parent, ends[1], keep);
        _exit(body(argument));
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    *child = (struct child){.pid = pid, .fd = ends[0]};
    return true;
}

static bool reap(struct child *child, int64_t deadline, int *status)
{
    const struct timespec pause = {.tv_nsec = 100000};
    while (waitpid(child->pid, status, WNOHANG) == 0) {
        if (deadline_left(deadline) == 0)
            return false;
        nanosleep(&pause, NULL);
    }
    child->pid = 0;
    return true;
}

void child_dismiss(const struct child *child)
{
    if (child->pid > 0)
        kill(child->pid, SIGKILL);
}

void child_abandon(struct child *child)
{
    child_dismiss(child);
    if (child->pid > 0)
        reap(child, deadline_after(50), NULL);
    if (child->fd > 0)
        close(child->fd);
    *child = (struct child){.fd = -1};
}

static char *read_to_end(int fd, int64_t deadline, size_t limit, size_t *size)
{
    char *output = NULL;
    size_t capacity = 0;
    *size = 0;
    while (*size <= limit && deadline_wait(fd, POLLIN, deadline)) {
        if (*size == capacity) {
            capacity = capacity ? capacity * 2 : 16384;
            char *larger = realloc(output, capacity + 1);
            if (!larger)
                break;
            output = larger;
        }
        ssize_t got = read(fd, output + *size, capacity - *size);
        if (got == 0) {
            output[*size] = '\0';
            return output;
        }
        if (got < 0 && errno != EINTR)
            break;
        *size += got > 0 ? (size_t)got : 0;
    }
    free(output);
    return NULL;
}

char *child_finish(struct child *child, int64_t deadline, size_t limit, size_t *size, int *status)
{
    size_t length = 0;
    int ended = 0;
    char *output = child->pid > 0 ? read_to_end(child->fd, deadline, limit, &length) : NULL;
    if (output && !reap(child, deadline, &ended)) {
        free(output);
        output = NULL;
    }
    child_abandon(child);
    if (size)
        *size = length;
    if (status)
        *status = ended;
    return output;
}
