#include "native/own.h"

#include "native/binary.h"
#include "native/cudart.h"
#include "native/nvrtc.h"

#include <stdlib.h>
#include <string.h>

struct candidate {
    const char *name; /* as other files ask for it */
    const struct library *library;
    struct binary binary;
    bool read;
    bool reached;
};

struct library_search {
    struct arena *arena;
    const struct devices *enough;
    struct program *program;
    struct candidate *candidates; /* by name */
    size_t count;
    struct candidate **reached; /* in the order found */
    size_t reached_count;
    bool incomplete; /* one that is needed is not there */
};

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct candidate *)left)->name, ((const struct candidate *)right)->name);
}

static void read_candidate(struct library_search *search, struct candidate *candidate)
{
    struct error error;
    if (!candidate->read &&
        !binary_read(search->arena, search->program->root, candidate->library->path, search->enough,
                     &candidate->binary, &error) &&
        !search->program->trouble)
        search->program->trouble = arena_copy(search->arena, error.text);
    candidate->read = true;
}

static void gather_candidates(struct library_search *search, bool live)
{
    const struct program *program = search->program;
    search->candidates =
        arena_array(search->arena, program->library_count + 1, sizeof *search->candidates);
    search->reached =
        arena_array(search->arena, program->library_count + 1, sizeof *search->reached);
    for (size_t i = 0; i < program->library_count; i++) {
        const struct library *library = &program->libraries[i];
        if (!library->path || library_role(library->name) != LIBRARY_OWN)
            continue;
        struct candidate *candidate = &search->candidates[search->count++];
        *candidate = (struct candidate){.name = library->name, .library = library};
        /* A process shows its files' real names, and maps code that is in no ELF file. */
        if (live) {
            binary_read(search->arena, search->program->root, library->path, search->enough,
                        &candidate->binary, NULL);
            candidate->read = true;
            if (candidate->binary.links.soname)
                candidate->name = path_name(candidate->binary.links.soname);
        }
    }
    qsort(search->candidates, search->count, sizeof *search->candidates, by_name);
}

static void follow(struct library_search *search, const struct binary *binary)
{
    for (size_t i = 0; i < binary->links.needed.count; i++) {
        struct candidate key = {.name = path_name(binary->links.needed.items[i])};
        enum library_role role = library_role(key.name);
        if (role == LIBRARY_VENDOR && !search->program->vendor)
            search->program->vendor = key.name;
        if (library_is_other_gpu_api(key.name))
            search->program->other_api = key.name;
        if (role != LIBRARY_OWN)
            continue;
        struct candidate *found =
            bsearch(&key, search->candidates, search->count, sizeof key, by_name);
        search->incomplete = search->incomplete || !found;
        if (found && !found->reached) {
            found->reached = true;
            search->reached[search->reached_count++] = found;
        }
    }
}

/* A program's libraries mostly lie together. */
static const char *real_library_path(struct arena *arena, const struct program *program,
                                     const char *path)
{
    size_t count = program->own_count;
    return root_resolve_near(arena, program->root, path,
                             count > 0 ? program->own[count - 1].binary.path : program->real_path);
}

static void keep_if_cuda(const struct library_search *search, const struct candidate *candidate,
                         bool later)
{
    struct program *program = search->program;
    if (!binary_uses_cuda(&candidate->binary))
        return;
    struct own_library own = {candidate->name, candidate->binary, later};
    own.binary.path = real_library_path(search->arena, program, own.binary.path);
    *ARENA_APPEND(search->arena, program->own, program->own_count) = own;
}

/* The file's name has the minor version that the soname lacks. */
static struct version shared_runtime(struct arena *arena, const struct program *program)
{
    const struct library *library = program_library(program, "libcudart");
    return library && library->path
               ? cudart_version_in_name(real_library_path(arena, program, library->path))
               : (struct version){0};
}

static void sum_up(struct arena *arena, struct program *program)
{
    program->uses_cuda =
        binary_uses_cuda(&program->executable) || program->own_count > 0 || program->vendor;
    program->static_runtime = program->executable.static_runtime;
    program->runtime = program->executable.runtime;
    bool from_static = program->static_runtime;
    for (size_t i = 0; i < program->own_count; i++) {
        const struct binary *binary = &program->own[i].binary;
        program->static_runtime = program->static_runtime || binary->static_runtime;
        if (!version_known(program->runtime)) {
            program->runtime = binary->runtime;
            from_static = binary->static_runtime;
        }
    }
    if (!program->uses_cuda || from_static)
        return;
    struct version shared = shared_runtime(arena, program);
    if (version_compare(shared, program->runtime) > 0 &&
        (shared.major == program->runtime.major || !version_known(program->runtime)))
        program->runtime = shared;
}

static void note_offload(struct program *program, const struct binary *binary)
{
    program->offloads |= binary->offloads != OFFLOAD_NONE;
    program->offloads_unread |= binary->offloads != OFFLOAD_NONE && !binary->offloaded;
}

/* A process shows the library under its file's name, which is longer than the one asked for. */
static void find_compiler(struct arena *arena, const struct program *program, struct binary *binary)
{
    const char *name = binary_has_kernels(binary) ? NULL : nvrtc_needed(binary);
    const struct library *library = name ? program_library(program, name) : NULL;
    if (library)
        binary->nvrtc = nvrtc_identify(arena, program->root, library->path);
}

void own_libraries_find(struct arena *arena, const struct devices *enough, bool live,
                        struct program *program)
{
    struct library_search search = {.arena = arena, .enough = enough, .program = program};
    gather_candidates(&search, live);
    note_offload(program, &program->executable);
    follow(&search, &program->executable);
    for (size_t i = 0; i < search.reached_count; i++) {
        read_candidate(&search, search.reached[i]);
        follow(&search, &search.reached[i]->binary);
        strings_add(arena, &program->own_paths, search.reached[i]->library->path);
        note_offload(program, &search.reached[i]->binary);
    }
    /* The loader lists what it misses, and a file with two names only under the first. */
    program->lacks_libraries = search.incomplete && (live || !root_is_host(program->root));
    /* A process that is still being loaded may yet get a library that works. */
    for (size_t i = 0; i < search.reached_count; i++)
        keep_if_cuda(&search, search.reached[i], live && search.incomplete);
    for (size_t i = 0; live && i < search.count; i++) {
        if (!search.candidates[i].reached)
            keep_if_cuda(&search, &search.candidates[i], true);
    }
    find_compiler(arena, program, &program->executable);
    for (size_t i = 0; i < program->own_count; i++)
        find_compiler(arena, program, &program->own[i].binary);
    sum_up(arena, program);
}

void program_list_code(struct arena *arena, struct program *program, struct gpu_codes *codes)
{
    size_t before = codes->count;
    if (binary_uses_cuda(&program->executable))
        *ARENA_APPEND(arena, codes->items, codes->count) =
            gpu_code_of(ORIGIN_EXECUTABLE, program->name, program->real_path, &program->executable);
    for (size_t i = 0; i < program->own_count; i++) {
        struct own_library *own = &program->own[i];
        *ARENA_APPEND(arena, codes->items, codes->count) =
            gpu_code_of(own->opened_later ? ORIGIN_OPENED_LIBRARY : ORIGIN_LIBRARY, own->name,
                        own->binary.path, &own->binary);
    }
    if (codes->count > before || !program->vendor)
        return;
    struct version toolkit = library_toolkit(program->vendor);
    *ARENA_APPEND(arena, codes->items, codes->count) =
        (struct gpu_code){ORIGIN_VENDOR, program->vendor, program->real_path,
                          .runtime = version_known(toolkit) ? toolkit : program->runtime};
}
