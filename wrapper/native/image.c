#include "native/image.h"

#include <ctype.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONSTANTS_MAX = 32 << 20,
    CODE_MAX = 256 << 20,
    CODE_CHUNK = 1 << 20,
    VALUE_MAX = 63,
    NEIGHBOUR_MAX = 3 /* bytes of a number before a string that may look like text */
};

bool image_open(struct arena *arena, struct root root, const char *path, struct image *image)
{
    *image = (struct image){.arena = arena};
    if (!path || !reader_open(arena, root, path, &image->reader, NULL))
        return false;
    image->elf = elf_open_contents(&image->reader);
    if (image->elf && elf_read_layout(arena, &image->reader, image->elf, &image->layout, NULL))
        return true;
    image_close(image);
    return false;
}

void image_close(struct image *image)
{
    free(image->constants);
    free(image->symbol_names);
    elf_end(image->elf);
    reader_close(&image->reader);
}

static const char *symbol_value(struct image *image, const GElf_Sym *symbol)
{
    GElf_Shdr home;
    if (!gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &home))
        return NULL;
    if (home.sh_type == SHT_NOBITS)
        return "";
    size_t size = symbol->st_size < VALUE_MAX ? symbol->st_size : VALUE_MAX;
    const unsigned char *bytes =
        reader_peek(&image->reader, home.sh_offset + (symbol->st_value - home.sh_addr), size);
    return bytes ? arena_copy_bytes(image->arena, bytes, size) : NULL;
}

/* `kind` is SHT_DYNSYM or SHT_SYMTAB. */
static bool find_defined(struct image *image, unsigned kind, const char *name, GElf_Sym *symbol)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr table;
        if (!gelf_getshdr(section, &table) || table.sh_type != kind)
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(symbols, i, symbol); i++) {
            if (symbol->st_shndx != SHN_UNDEF &&
                text_equal(elf_strptr(image->elf, table.sh_link, symbol->st_name), name))
                return true;
        }
    }
    return false;
}

const char *image_symbol(struct image *image, const char *name)
{
    GElf_Sym symbol;
    return find_defined(image, SHT_DYNSYM, name, &symbol) ? symbol_value(image, &symbol) : NULL;
}

/* `distance` leads from the first of the bytes to the function. */
static bool code_calls(const unsigned char *code, size_t size, unsigned machine, uint64_t distance)
{
    enum {
        X86_CALL = 0xE8,
        X86_JUMP = 0xE9,
        ARM_BRANCH = 0x14000000,
        ARM_OFFSET = 0x03FFFFFF
    };
    for (size_t at = 0; machine == EM_X86_64 && at + 5 <= size; at++) {
        if ((code[at] == X86_CALL || code[at] == X86_JUMP) &&
            little_endian(code + at + 1, 4) == (uint32_t)(distance - at - 5))
            return true;
    }
    for (size_t at = 0; machine == EM_AARCH64 && at + 4 <= size; at += 4) {
        if ((little_endian(code + at, 4) & INT32_MAX) ==
            (ARM_BRANCH | ((distance - at) / 4 & ARM_OFFSET)))
            return true;
    }
    return false;
}

enum reference image_reference(struct image *image, const char *name)
{
    GElf_Ehdr header;
    GElf_Sym symbol;
    GElf_Shdr code;
    if (!gelf_getehdr(image->elf, &header) ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64) ||
        !find_defined(image, SHT_SYMTAB, name, &symbol) ||
        !gelf_getshdr(elf_getscn(image->elf, symbol.st_shndx), &code) || code.sh_size > CODE_MAX)
        return REFERENCE_UNKNOWN;
    for (uint64_t at = 0; at < code.sh_size; at += CODE_CHUNK) {
        /* An instruction may lie across two chunks. */
        size_t size = code.sh_size - at < CODE_CHUNK + 4 ? code.sh_size - at : CODE_CHUNK + 4;
        char *chunk = reader_load(&image->reader, (struct extent){code.sh_offset + at, size});
        if (!chunk)
            return REFERENCE_UNKNOWN;
        bool calls = code_calls((const unsigned char *)chunk, size, header.e_machine,
                                symbol.st_value - code.sh_addr - at);
        free(chunk);
        if (calls)
            return REFERENCE_FOUND;
    }
    return REFERENCE_NONE;
}

static const char *load_once(struct image *image, struct extent extent, char **bytes, size_t *size)
{
    extent.size = extent.size < CONSTANTS_MAX ? extent.size : CONSTANTS_MAX;
    if (!*bytes)
        *bytes = reader_load(&image->reader, extent);
    *size = *bytes ? extent.size : 0;
    return *bytes ? *bytes : "";
}

static bool symbol_names_hold(struct image *image, const char *text, size_t length)
{
    size_t size;
    const char *names = load_once(image, image->layout.symbol_names, &image->symbol_names, &size);
    return memmem(names, size, text, length) != NULL;
}

bool image_names_symbol(struct image *image, const char *name)
{
    return symbol_names_hold(image, name, strlen(name) + 1);
}

bool image_symbol_holds(struct image *image, const char *text)
{
    return symbol_names_hold(image, text, strlen(text));
}

const char *image_constants(struct image *image, size_t *size)
{
    return load_once(image, image->layout.constants, &image->constants, size);
}

/* The next `text` in the constants after `previous`, which is NULL at first. */
static const char *search(struct image *image, const char *previous, const char *text)
{
    size_t size;
    const char *constants = image_constants(image, &size);
    const char *from = previous ? previous + 1 : constants;
    return memmem(from, size - (size_t)(from - constants), text, strlen(text));
}

const char *image_find(struct image *image, const char *text)
{
    return search(image, NULL, text);
}

/* The linker puts strings right after numbers, so a NUL need not come before one. */
static bool stands_alone(const struct image *image, const char *text)
{
    const char *first = text;
    while (first > image->constants && text - first <= NEIGHBOUR_MAX &&
           isprint((unsigned char)first[-1]))
        first--;
    return first == text || (text - first <= NEIGHBOUR_MAX && text[-1] != '.');
}

const char *image_release(struct image *image, const char *start, int dots)
{
    for (const char *text = NULL; (text = search(image, text, start));) {
        int found = 0;
        size_t length = 0;
        for (; length < VALUE_MAX && (isdigit((unsigned char)text[length]) || text[length] == '.');
             length++)
            found += text[length] == '.';
        if (!text[length] && found >= dots && text[length - 1] != '.' && stands_alone(image, text))
            return arena_copy(image->arena, text);
    }
    return NULL;
}
