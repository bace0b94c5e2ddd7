/* This is dnotify. Closing an inotify descriptor waits some 20 ms in the kernel, which every step's
 * end would pay, and each one counts against a limit that the user's own programs share. */
#include "base/notifier.h"

#include "common/channel.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct notifier notifier_start(const struct folder *folder)
{
    sigset_t io;
    sigemptyset(&io);
    sigaddset(&io, SIGIO);
    sigprocmask(SIG_BLOCK, &io, NULL);
    struct notifier notifier = {signalfd(-1, &io, SFD_NONBLOCK | SFD_CLOEXEC),
                                folder_file(folder, ".", O_RDONLY | O_DIRECTORY)};
    if (notifier.fd < 0 || fcntl(notifier.watched, F_NOTIFY, DN_MODIFY | DN_MULTISHOT) != 0)
        notifier_stop(&notifier);
    return notifier;
}

bool notifier_take(const struct notifier *notifier)
{
    struct signalfd_siginfo signal;
    return read(notifier->fd, &signal, sizeof signal) > 0;
}

void notifier_stop(struct notifier *notifier)
{
    close_fd(&notifier->watched);
    close_fd(&notifier->fd);
}
