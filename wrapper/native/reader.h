/* Small reads from a large file, which may live on a shared file system. */
#ifndef NATIVE_READER_H
#define NATIVE_READER_H

#include "base/root.h"

#include <stdint.h>

enum {
    READER_WINDOW = 1024 /* within the page that is read anyway, and often several headers */
};

struct reader {
    const char *path;
    struct root_file file;
    uint64_t size;
    char *skeleton; /* of an ELF file: a mapping of its size, with only its tables filled in */
    uint64_t window_at;
    size_t window_size;
    unsigned char window[READER_WINDOW];
};

/* A stretch of the file. */
struct extent {
    uint64_t offset;
    uint64_t size;
};

bool reader_open(struct arena *arena, struct root root, const char *path, struct reader *reader,
                 struct error *error);
void reader_close(struct reader *reader);

bool reader_holds(const struct reader *reader, struct extent extent);

/* Up to READER_WINDOW bytes, valid until the next peek. NULL if the file ends first. */
const unsigned char *reader_peek(struct reader *reader, uint64_t offset, size_t size);

/* The extent and a NUL, which the caller frees. NULL if the file ends first. */
char *reader_load(const struct reader *reader, struct extent extent);

/* NULL if it does not end within PATH_MAX bytes. */
const char *reader_string(struct arena *arena, struct reader *reader, uint64_t offset);

/* A little-endian number of 1 to 8 bytes. */
uint64_t little_endian(const unsigned char *bytes, size_t size);

#endif
