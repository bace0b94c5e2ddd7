#include "native/elf.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    DYNAMIC_MAX = 1024 * 1024, /* bytes of the dynamic section */
    TABLE_MAX = 4 << 20
};

struct elf_summary {
    struct arena *arena;
    struct reader *reader;
    Elf *elf;
    struct elf_layout *layout;
    size_t segment_count;
};

static bool fill(struct reader *reader, uint64_t offset, uint64_t size)
{
    if (size > TABLE_MAX || !reader_holds(reader, (struct extent){offset, size}))
        return false;
    if (size > READER_WINDOW)
        return root_file_read(&reader->file, reader->skeleton + offset, size, offset) == size;
    const unsigned char *bytes = reader_peek(reader, offset, size);
    return bytes && memcpy(reader->skeleton + offset, bytes, size);
}

/* Linkers put the sections' names just before their headers, so one read gets both. */
static bool fill_sections(struct reader *reader, const Elf64_Ehdr *header)
{
    Elf64_Shdr names;
    uint64_t before = header->e_shoff < READER_WINDOW ? header->e_shoff : READER_WINDOW;
    uint64_t start = header->e_shoff - before;
    if (!fill(reader, start, before + header->e_shnum * sizeof names))
        return false;
    memcpy(&names, reader->skeleton + header->e_shoff + header->e_shstrndx * sizeof names,
           sizeof names);
    bool filled = names.sh_offset >= start && names.sh_offset <= header->e_shoff &&
                  names.sh_size <= header->e_shoff - names.sh_offset;
    return filled || fill(reader, names.sh_offset, names.sh_size);
}

/* libelf wants a descriptor or memory. From a descriptor it takes seven calls for these three
 * reads, and unpacking a whole library of an image would take seconds. */
static bool make_skeleton(struct reader *reader)
{
    Elf64_Ehdr header;
    const unsigned char *start = reader_peek(reader, 0, sizeof header);
    if (!start)
        return false;
    memcpy(&header, start, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_shstrndx >= header.e_shnum)
        return false;
    void *memory = mmap(NULL, reader->size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    reader->skeleton = memory;
    madvise(memory, reader->size, MADV_NOHUGEPAGE);
    if (!fill(reader, 0, sizeof header) ||
        !fill(reader, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)) ||
        !fill_sections(reader, &header))
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, reader->skeleton + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type == PT_DYNAMIC)
            return fill(reader, segment.p_offset, segment.p_filesz);
    }
    return true;
}

/* Archives, and files that are damaged or of another kind of machine, have no skeleton. */
Elf *elf_open(struct reader *reader)
{
    elf_version(EV_CURRENT);
    if (make_skeleton(reader))
        return elf_memory(reader->skeleton, reader->size);
    return reader->file.packed ? NULL : elf_begin(reader->file.fd, ELF_C_READ, NULL);
}

Elf *elf_open_contents(struct reader *reader)
{
    elf_version(EV_CURRENT);
    return reader->file.packed ? elf_open(reader) : elf_begin(reader->file.fd, ELF_C_READ, NULL);
}

static struct extent *extent_named(struct elf_layout *layout, const char *name)
{
    if (text_equal(name, ".nv_fatbin"))
        return &layout->fatbin;
    if (text_equal(name, "__nv_relfatbin"))
        return &layout->relocatable_fatbin;
    if (TEXT_IS(name, ".gnu.offload_funcs", "omp_offloading_entries", "llvm_offload_entries"))
        return &layout->offload_table;
    if (text_equal(name, ".note.cuda.fwd_compatibility"))
        return &layout->compatibility;
    if (text_equal(name, ".llvm.offloading"))
        return &layout->offload_images;
    if (text_equal(name, ".dynsym"))
        return &layout->symbols;
    if (text_equal(name, ".gnu.hash"))
        return &layout->symbol_hashes;
    if (text_equal(name, ".rodata"))
        return &layout->constants;
    return text_equal(name, ".dynstr") ? &layout->symbol_names : NULL;
}

static bool read_sections(const struct elf_summary *summary)
{
    size_t names;
    if (elf_getshdrstrndx(summary->elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(summary->elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(summary->elf, names, header.sh_name) : NULL;
        if (!name)
            return false;
        struct extent *extent = extent_named(summary->layout, name);
        if (extent && header.sh_type != SHT_NOBITS)
            *extent = (struct extent){(uint64_t)elf_getbase(summary->elf) + header.sh_offset,
                                      header.sh_size};
    }
    return true;
}

static bool offset_of_address(const struct elf_summary *summary, uint64_t address, uint64_t *offset)
{
    GElf_Phdr segment;
    for (size_t i = 0; i < summary->segment_count && gelf_getphdr(summary->elf, (int)i, &segment);
         i++) {
        if (segment.p_type == PT_LOAD && address >= segment.p_vaddr &&
            address - segment.p_vaddr < segment.p_filesz) {
            *offset = segment.p_offset + (address - segment.p_vaddr);
            return true;
        }
    }
    return false;
}

/* Names are read one by one, because the table of a large C++ library holds megabytes. */
static bool read_tag(const struct elf_summary *summary, const GElf_Dyn *tag, uint64_t names)
{
    struct links *links = &summary->layout->links;
    links->has_rpath = links->has_rpath || tag->d_tag == DT_RPATH;
    links->has_runpath = links->has_runpath || tag->d_tag == DT_RUNPATH;
    links->has_audit = links->has_audit || tag->d_tag == DT_AUDIT || tag->d_tag == DT_DEPAUDIT;
    if (tag->d_tag == DT_RUNPATH || (tag->d_tag == DT_RPATH && !links->has_runpath))
        links->run_path = reader_string(summary->arena, summary->reader, names + tag->d_un.d_val);
    if (tag->d_tag != DT_NEEDED && tag->d_tag != DT_SONAME)
        return true;
    const char *name = reader_string(summary->arena, summary->reader, names + tag->d_un.d_val);
    if (name && tag->d_tag == DT_NEEDED)
        strings_add(summary->arena, &links->needed, name);
    else
        links->soname = name;
    return name != NULL;
}

static bool read_dynamic(const struct elf_summary *summary, const GElf_Phdr *segment)
{
    struct links *links = &summary->layout->links;
    if (segment->p_filesz > DYNAMIC_MAX || links->dynamic)
        return false;
    Elf_Data *tags = elf_getdata_rawchunk(summary->elf, (int64_t)segment->p_offset,
                                          segment->p_filesz, ELF_T_DYN);
    GElf_Dyn tag;
    uint64_t names = 0;
    for (int i = 0; gelf_getdyn(tags, i, &tag) && tag.d_tag != DT_NULL && names == 0; i++) {
        if (tag.d_tag == DT_STRTAB && !offset_of_address(summary, tag.d_un.d_ptr, &names))
            return false;
    }
    for (int i = 0; gelf_getdyn(tags, i, &tag) && tag.d_tag != DT_NULL; i++) {
        if (!read_tag(summary, &tag, names))
            return false;
    }
    links->dynamic = true;
    links->has_rpath = links->has_rpath && !links->has_runpath; /* as the loader has it */
    return tags != NULL;
}

/* NULL, or what is wrong. */
static const char *read_segments(struct elf_summary *summary)
{
    struct links *links = &summary->layout->links;
    if (elf_getphdrnum(summary->elf, &summary->segment_count) != 0)
        return "has damaged program headers";
    for (size_t i = 0; i < summary->segment_count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(summary->elf, (int)i, &segment))
            return "has damaged program headers";
        if (segment.p_filesz == 0)
            continue;
        if (segment.p_type == PT_LOAD &&
            !reader_holds(summary->reader, (struct extent){segment.p_offset, segment.p_filesz}))
            return "is truncated: a segment ends past the file";
        if (segment.p_type == PT_INTERP)
            links->interpreter = reader_string(summary->arena, summary->reader, segment.p_offset);
        if (segment.p_type == PT_DYNAMIC && !read_dynamic(summary, &segment))
            return "has a damaged dynamic section";
    }
    return NULL;
}

/* NULL, or what is wrong. */
static const char *read_tables(struct elf_summary *summary)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(summary->elf, &header))
        return "has a damaged ELF header";
    /* libelf takes a table that is cut off for an absent one. */
    struct extent sections = {header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize};
    struct extent segments = {header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize};
    if (!reader_holds(summary->reader, sections) || !reader_holds(summary->reader, segments))
        return "is truncated: its ELF tables end past the file";
    if (header.e_shoff != 0 && !read_sections(summary))
        return "has damaged section headers";
    summary->layout->links.loadable = header.e_type == ET_EXEC || header.e_type == ET_DYN;
    return summary->layout->links.loadable ? read_segments(summary) : NULL;
}

bool elf_read_layout(struct arena *arena, struct reader *reader, Elf *elf,
                     struct elf_layout *layout, struct error *error)
{
    struct elf_summary summary = {.arena = arena, .reader = reader, .elf = elf, .layout = layout};
    *layout = (struct elf_layout){0};
    const char *fault = read_tables(&summary);
    return !fault || error_set(error, ERROR_BAD, "%s: %s", reader->path, fault);
}

bool elf_names_symbol(const struct reader *reader, const struct elf_layout *layout,
                      const char *text)
{
    char *names = reader_load(reader, layout->symbol_names);
    bool found = names && memmem(names, layout->symbol_names.size, text, strlen(text));
    free(names);
    return found;
}
