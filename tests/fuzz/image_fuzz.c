/* A SIF or a squashfs: every folder is listed and every file read, or the image is declined. */
#include "base/file.h"
#include "base/root.h"
#include "common/deadline.h"
#include "image/open.h"

#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libsquashfs reserves whatever size a damaged inode claims, and touches only what it can read. So
 * such a request fails here, as it may on a node; one of our own would end the run. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=1024";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("image", 0);
    if (fd < 0 || !file_write_all(fd, data, size))
        abort();
    struct arena *arena = arena_create();
    struct error error = {0};
    struct root root = {.tree = tree_open(arena, arena_format(arena, "/proc/self/fd/%d", fd),
                                          deadline_after(5000), &error)};
    struct strings paths = STRINGS(arena, "/");
    if (!root.tree && !error.kind)
        abort();
    for (size_t i = 0; root.tree && i < paths.count && i < 32; i++) {
        struct strings names = root_list(arena, root, paths.items[i]);
        for (size_t k = 0; k < names.count; k++)
            strings_add(arena, &paths, path_join(arena, paths.items[i], names.items[k]));
        root_read(arena, root, paths.items[i], 1 << 20, NULL, NULL);
    }
    arena_destroy(arena);
    close(fd);
    return 0;
}
