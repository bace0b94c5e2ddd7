/* The parts of an ELF file that matter here. libelf reads only the tables that are asked for. */
#ifndef NATIVE_ELF_H
#define NATIVE_ELF_H

#include "facts/binary.h"
#include "native/reader.h"

#include <libelf.h>

/* An extent is empty where the file has no such section. */
struct elf_layout {
    struct extent fatbin;
    struct extent relocatable_fatbin;
    struct extent constants;      /* .rodata */
    struct extent symbol_names;   /* .dynstr */
    struct extent symbols;        /* .dynsym */
    struct extent symbol_hashes;  /* .gnu.hash */
    struct extent offload_table;  /* of OpenMP's or OpenACC's regions */
    struct extent offload_images; /* clang's, from 15 on */
    struct extent compatibility;  /* of a forward-compatibility libcuda */
    struct links links;
};

/* A handle for elf_read_layout and elf_end, or NULL. */
Elf *elf_open(struct reader *reader);

/* One through which libelf also gives the sections' contents, unless the file is packed. */
Elf *elf_open_contents(struct reader *reader);

/* `elf` is the reader's file, or a member of that archive. */
bool elf_read_layout(struct arena *arena, struct reader *reader, Elf *elf,
                     struct elf_layout *layout, struct error *error);

/* Whether the name of a dynamic symbol, defined or not, holds `text`. Loads all the names. */
bool elf_names_symbol(const struct reader *reader, const struct elf_layout *layout,
                      const char *text);

#endif
