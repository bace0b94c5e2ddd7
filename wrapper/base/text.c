#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_equal(const char *text, const char *other)
{
    return text && other && strcmp(text, other) == 0;
}

const char *text_after(const char *text, const char *prefix)
{
    /* Most differ at once. */
    if (!text || (*prefix && *text != *prefix))
        return NULL;
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_starts(const char *text, const char *prefix)
{
    return text_after(text, prefix) != NULL;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(suffix);
    return text && strlen(text) >= length && strcmp(text + strlen(text) - length, suffix) == 0;
}

bool text_among(const char *text, const char *const *choices)
{
    for (; *choices; choices++) {
        if (text_equal(text, *choices))
            return true;
    }
    return false;
}

bool text_to_long(const char *text, long least, long most, long *number)
{
    if (!text || !(*text == '-' || (*text >= '0' && *text <= '9')))
        return false;
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (errno != 0 || *end || value < least || value > most)
        return false;
    *number = value;
    return true;
}

/* The length of the UTF-8 sequence at `bytes`, or 0 if it is not valid. */
static size_t decode(const unsigned char *bytes, unsigned *point)
{
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = *bytes;
    if (*bytes < 0x80)
        return 1;
    if (*bytes < 0xc0 || *bytes > 0xf4)
        return 0;
    size_t length = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : 2;
    *point &= 0xffU >> (length + 1);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

/* C0, C1, line separators, and the marks that reorder a line on screen. */
static bool is_control(unsigned point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static const char *escape(struct arena *arena, const char *text, bool controls)
{
    struct text out = {.arena = arena};
    while (text && *text) {
        unsigned point;
        size_t length = decode((const unsigned char *)text, &point);
        if (length == 0 || (controls && is_control(point))) {
            text_format(&out, "\\x%02x", (unsigned char)*text++);
        } else {
            text_add_bytes(&out, text, length);
            text += length;
        }
    }
    return text_string(&out);
}

const char *text_printable(struct arena *arena, const char *text)
{
    return escape(arena, text, true);
}

const char *text_valid(struct arena *arena, const char *text)
{
    return escape(arena, text, false);
}

const char *text_shell_word(struct arena *arena, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:@%";
    if (*text && text[strspn(text, plain)] == '\0')
        return text;
    struct strings pieces = strings_split(arena, text, '\'');
    return arena_format(arena, "'%s'", strings_join(arena, &pieces, "'\\''"));
}

unsigned text_hash(const char *text)
{
    unsigned hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void strings_add(struct arena *arena, struct strings *list, const char *item)
{
    *ARENA_APPEND(arena, list->items, list->count) = item;
}

void strings_add_once(struct arena *arena, struct strings *list, const char *item)
{
    if (!strings_has(list, item))
        strings_add(arena, list, item);
}

void strings_add_words(struct arena *arena, struct strings *list, const char *text)
{
    for (text += strspn(text, " \t"); *text; text += strspn(text, " \t")) {
        size_t size = strcspn(text, " \t");
        strings_add(arena, list, arena_copy_bytes(arena, text, size));
        text += size;
    }
}

bool strings_has(const struct strings *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i], item))
            return true;
    }
    return false;
}

struct strings strings_from(struct arena *arena, const char *const *items)
{
    struct strings list = {0};
    for (; items && *items; items++)
        strings_add(arena, &list, *items);
    return list;
}

struct strings strings_tail(struct arena *arena, const struct strings *list, size_t first)
{
    struct strings tail = {0};
    for (size_t i = first; i < list->count; i++)
        strings_add(arena, &tail, list->items[i]);
    return tail;
}

struct strings strings_split(struct arena *arena, const char *text, char separator)
{
    struct strings list = {0};
    if (!text || !*text)
        return list;
    for (char *field = arena_copy(arena, text); field;) {
        strings_add(arena, &list, field);
        field = strchr(field, separator);
        if (field)
            *field++ = '\0';
    }
    return list;
}

const char *strings_join(struct arena *arena, const struct strings *list, const char *separator)
{
    struct text text = {.arena = arena};
    for (size_t i = 0; i < list->count; i++) {
        text_add(&text, i > 0 ? separator : "");
        text_add(&text, list->items[i]);
    }
    return text_string(&text);
}

static char *make_room(struct text *text, size_t size)
{
    if (!text->bytes || text->capacity - text->size <= size) {
        text->capacity = 2 * (text->size + size) + 32;
        char *larger = arena_alloc(text->arena, text->capacity);
        if (text->bytes)
            memcpy(larger, text->bytes, text->size);
        text->bytes = larger;
    }
    char *room = text->bytes + text->size;
    text->size += size;
    room[size] = '\0';
    return room;
}

const char *strings_some(struct arena *arena, const struct strings *list, size_t most)
{
    struct strings shown = *list;
    if (list->count <= most)
        return strings_join(arena, list, ", ");
    shown.count = most;
    return arena_format(arena, "%s and %zu more", strings_join(arena, &shown, ", "),
                        list->count - most);
}

void text_add_bytes(struct text *text, const void *bytes, size_t size)
{
    if (size > 0)
        memcpy(make_room(text, size), bytes, size);
}

void text_add(struct text *text, const char *piece)
{
    text_add_bytes(text, piece, strlen(piece));
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length <= 0)
        return;
    va_start(arguments, format);
    vsnprintf(make_room(text, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
}

const char *text_string(const struct text *text)
{
    return text->bytes ? text->bytes : "";
}

const char *span_text(struct arena *arena, int64_t milliseconds)
{
    int64_t minutes = milliseconds / 60000;
    if (milliseconds < 1000)
        return arena_format(arena, "%" PRId64 " ms", milliseconds > 0 ? milliseconds : 0);
    if (minutes < 2)
        return arena_format(arena, "%" PRId64 " s", milliseconds / 1000);
    if (minutes < 60)
        return arena_format(arena, "%" PRId64 " min", minutes);
    return arena_format(arena, "%" PRId64 " h %" PRId64 " min", minutes / 60, minutes % 60);
}
