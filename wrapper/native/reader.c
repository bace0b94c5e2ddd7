#include "native/reader.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

bool reader_open(struct arena *arena, struct root root, const char *path, struct reader *reader,
                 struct error *error)
{
    *reader = (struct reader){.path = path};
    if (!root_file_open(arena, root, path, &reader->file, error))
        return false;
    reader->size = reader->file.size;
    /* Read-ahead would fetch megabytes around each header. */
    if (reader->file.fd >= 0)
        posix_fadvise(reader->file.fd, 0, 0, POSIX_FADV_RANDOM);
    return true;
}

void reader_close(struct reader *reader)
{
    if (reader->skeleton)
        munmap(reader->skeleton, reader->size);
    reader->skeleton = NULL;
    root_file_close(&reader->file);
}

bool reader_holds(const struct reader *reader, struct extent extent)
{
    return extent.offset <= reader->size && extent.size <= reader->size - extent.offset;
}

const unsigned char *reader_peek(struct reader *reader, uint64_t offset, size_t size)
{
    if (!reader_holds(reader, (struct extent){offset, size}))
        return NULL;
    if (offset < reader->window_at || offset + size > reader->window_at + reader->window_size) {
        uint64_t left = reader->size - offset;
        reader->window_at = offset;
        reader->window_size = root_file_read(&reader->file, reader->window,
                                             left < READER_WINDOW ? left : READER_WINDOW, offset);
        if (reader->window_size < size)
            return NULL;
    }
    return reader->window + (offset - reader->window_at);
}

char *reader_load(const struct reader *reader, struct extent extent)
{
    char *bytes = reader_holds(reader, extent) ? malloc(extent.size + 1) : NULL;
    if (!bytes)
        return NULL;
    if (root_file_read(&reader->file, bytes, extent.size, extent.offset) < extent.size) {
        free(bytes);
        return NULL;
    }
    bytes[extent.size] = '\0';
    return bytes;
}

const char *reader_string(struct arena *arena, struct reader *reader, uint64_t offset)
{
    char text[PATH_MAX];
    for (size_t length = 0; length < sizeof text; length++) {
        const unsigned char *byte = reader_peek(reader, offset + length, 1);
        if (!byte)
            break;
        text[length] = (char)*byte;
        if (*byte == '\0')
            return arena_copy(arena, text);
    }
    return NULL;
}

uint64_t little_endian(const unsigned char *bytes, size_t size)
{
    uint64_t number = 0;
    while (size-- > 0)
        number = number << 8 | bytes[size];
    return number;
}
