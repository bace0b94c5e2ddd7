#include "python/python.h"

#include "base/env.h"
#include "native/binary.h"
#include "native/program.h"
#include "python/imports.h"
#include "python/libraries.h"
#include "python/packages.h"

#include <string.h>

struct framework_search {
    struct arena *arena;
    const struct situation *situation;
    struct subject *subject;
    struct python_path path;
    struct python_uses uses;
};

PRINTF_LIKE(2, 3) static void note_unknown(struct framework_search *search, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strings_add_once(search->arena, &search->subject->python.unknown,
                     arena_vformat(search->arena, format, arguments));
    va_end(arguments);
}

static bool variables_keep_off_gpu(struct arena *arena, const struct target *target,
                                   const struct framework_type *type)
{
    /* The variable is how accelerate passes --cpu on to its workers. */
    bool off = target->python.cpu_by_choice &&
               framework_setting_means_cpu(type, "ACCELERATE_USE_CPU", "true");
    for (size_t i = 0; i < COUNT_OF(type->cpu_settings) && type->cpu_settings[i]; i++) {
        const char *name = strings_split(arena, type->cpu_settings[i], '=').items[0];
        off |= framework_setting_means_cpu(type, name, env_get(&target->command.env, name));
    }
    return off;
}

static struct framework begin(const struct framework_search *search, size_t kind)
{
    const struct framework_use *use = &search->uses.frameworks[kind];
    return (struct framework){
        .type = framework_types[kind],
        .importer = use->importer,
        .certain = use->certain && !search->path.doubt,
        .cpu_by_choice =
            use->cpu_by_choice ||
            variables_keep_off_gpu(search->arena, &search->subject->target, framework_types[kind]),
    };
}

static void read_kernels(struct framework_search *search, const struct install *install,
                         struct framework *framework)
{
    struct arena *arena = search->arena;
    struct binary *code = arena_alloc(arena, sizeof *code);
    struct error error;
    if (!install->kernels) {
        if (install->kernels_name)
            note_unknown(search, "%s: its %s is not found", framework->name, install->kernels_name);
    } else if (!binary_read(
                   arena, search->path.root,
                   root_resolve_near(arena, search->path.root, install->kernels, framework->path),
                   program_enough(search->situation), code, &error)) {
        note_unknown(search, "%s", error.text);
    } else if (binary_has_kernels(code)) {
        framework->code = code;
    }
}

static void add(struct framework_search *search, const struct framework *framework)
{
    struct python *python = &search->subject->python;
    struct gpu_codes *codes = &search->subject->code;
    *ARENA_APPEND(search->arena, python->frameworks, python->framework_count) = *framework;
    if (framework->build == BUILD_CUDA)
        *ARENA_APPEND(search->arena, codes->items, codes->count) = framework_gpu_code(framework);
    python->uses_gpu_framework |= framework->build == BUILD_CUDA && !framework->cpu_by_choice;
}

/* False if it is not installed. A namespace package has several folders, some perhaps of data. */
static bool read_from_path(struct framework_search *search, struct framework *framework,
                           struct install *install)
{
    struct python_module module = python_find(&search->path, NULL, framework->type->module);
    for (size_t i = 0; i < module.folders.count && framework->build == BUILD_UNKNOWN; i++)
        install_read(&search->path, module.folders.items[i], framework, install);
    return module.kind == MODULE_SOURCE || framework->build != BUILD_UNKNOWN;
}

/* A CPU build in the user's site or on PYTHONPATH comes before the environment's own. */
static void find_hidden(struct framework_search *search, const struct install *install,
                        struct framework *framework)
{
    struct arena *arena = search->arena;
    const struct strings *env = &search->subject->target.command.env;
    struct strings entries = strings_split(arena, env_get(env, "PYTHONPATH"), ':');
    bool in_user_site = text_equal(install->site->path, search->path.user_site);
    for (size_t i = 0; i < entries.count; i++) {
        if (text_equal(path_join(arena, search->subject->target.command.cwd, entries.items[i]),
                       install->site->path))
            framework->hiding_entry = entries.items[i];
    }
    for (size_t i = 0; i < search->path.folder_count && (in_user_site || framework->hiding_entry) &&
                       !framework->hides;
         i++) {
        const struct python_folder *folder = search->path.folders[i];
        struct framework other = {.type = framework->type};
        struct install its;
        if (folder == install->site || !strings_has(&folder->names, framework->type->module))
            continue;
        install_read(&search->path, path_join(arena, folder->path, framework->type->module), &other,
                     &its);
        framework->hides = other.build == BUILD_CUDA ? other.path : NULL;
        framework->hidden_cuda = other.cuda;
    }
}

static void gather_imported(struct framework_search *search, size_t kind)
{
    struct framework framework = begin(search, kind);
    struct install install = {0};
    struct error error;
    if (!read_from_path(search, &framework, &install) || !install.package) {
        if (search->uses.frameworks[kind].certain)
            note_unknown(search, "%s: imports %s, which is not found for %s", framework.importer,
                         framework.type->module, search->subject->target.path);
        return;
    }
    if (!install_resolve(&search->path, search->subject, search->situation->deadline, &install,
                         &framework, &error))
        note_unknown(search, "%s", error.text);
    if (framework.build == BUILD_CUDA)
        read_kernels(search, &install, &framework);
    if (framework.build == BUILD_CPU)
        find_hidden(search, &install, &framework);
    if (framework.build == BUILD_UNKNOWN)
        note_unknown(search, "%s: does not record what %s was built for", framework.path,
                     framework.name);
    add(search, &framework);
}

/* For a program that a script copies or chooses as it runs: whatever that imports, an environment
 * whose frameworks are all CPU builds has none for the GPU. */
static void gather_only_cpu_builds(struct framework_search *search)
{
    struct framework found[FRAMEWORK_COUNT];
    size_t count = 0;
    for (size_t kind = 0; kind < FRAMEWORK_COUNT; kind++) {
        struct install install;
        found[count] = begin(search, kind);
        if (read_from_path(search, &found[count], &install) && found[count++].build != BUILD_CPU)
            return;
    }
    if (count > 0)
        add(search, &found[0]);
}

static void follow(struct framework_search *search, const struct target *target)
{
    struct python *python = &search->subject->python;
    struct python_uses *uses = &search->uses;
    python_path_compute(&search->path, target);
    python_imports_follow(&search->path, target, search->situation->deadline, uses, NULL);
    python->selects_by_rank = uses->selects_by_rank || target_layer(target, ROLE_WORKERS);
    python->other_gpu_user = uses->other_gpu_user;
    for (size_t i = 0; i < uses->package_count; i++) {
        if (uses->packages[i].known_for_gpus)
            python->other_gpu_user = uses->packages[i].name;
    }
    python->uses_gpu_otherwise = python->other_gpu_user != NULL;
    python->fixed_devices = uses->fixed_devices;
    python->fixed_place = uses->fixed_place;
    python->launch = uses->launch;
    python->chooser = uses->chooser;
    python->uses_lightning = uses->uses_lightning;
}

void python_from_target(struct arena *arena, const struct situation *situation,
                        struct subject *subject)
{
    struct framework_search search = {
        arena, situation, subject, .path = {.arena = arena, .root = subject->target.command.root}};
    const struct python_uses *uses = &search.uses;
    subject->python = (struct python){0};
    follow(&search, &subject->target);
    for (size_t kind = 0; kind < FRAMEWORK_COUNT; kind++) {
        if (uses->frameworks[kind].importer)
            gather_imported(&search, kind);
    }
    if (subject->target.python.kind == PYTHON_MAIN_FILE &&
        !shell_known(subject->target.python.main))
        gather_only_cpu_builds(&search);
    python_read_packages(&search.path, &search.uses, situation, subject);
    /* Once GPU code is found, what else may be hidden is the watcher's to see. */
    if (subject->python.framework_count > 0 || subject->packages.count > 0)
        return;
    for (size_t i = 0; i < uses->unread.count; i++)
        note_unknown(&search, "%s", uses->unread.items[i]);
    if (uses->dynamic)
        note_unknown(&search, "%s: what it imports is known only once it runs", uses->dynamic);
    if (search.path.doubt)
        note_unknown(&search, "%s", search.path.doubt);
}

void python_find_signs(struct arena *arena, const struct target *target, int64_t deadline,
                       struct device_signs *signs)
{
    struct python_path path = {.arena = arena, .root = target->command.root};
    struct python_uses uses;
    python_path_compute(&path, target);
    python_imports_follow(&path, target, deadline, &uses, signs);
    if (signs_reason(arena, signs))
        return;
    if (uses.selects_by_rank)
        signs->sign = "it, or a package that it imports, works by local rank";
    else if (uses.dynamic)
        signs->sign = arena_format(arena, "%s chooses code as it runs", path_name(uses.dynamic));
    else if (uses.unread.count > 0)
        signs->sign = "not all of its source can be read";
}

/* The part of a path up to the end of its last folder of this name, or NULL. */
static const char *up_to(struct arena *arena, const char *path, const char *folder)
{
    const char *last = NULL;
    for (const char *at = path; at && (at = strstr(at, folder)); at++)
        last = at;
    return last
               ? arena_copy_bytes(arena, path, (size_t)(last - path) + strcspn(folder + 1, "/") + 1)
               : NULL;
}

/* By a library that every import of it loads. */
static const char *loaded_package(struct arena *arena, const struct program *program,
                                  const struct framework_type *type)
{
    for (size_t k = 0; k < COUNT_OF(type->marks) && type->marks[k]; k++) {
        for (size_t i = 0; i < program->library_count; i++) {
            const char *package = up_to(arena, program->libraries[i].path, type->marks[k]);
            if (package)
                return package;
        }
    }
    return type->find_early ? type->find_early(arena, program) : NULL;
}

static void gather_loaded(struct framework_search *search, size_t kind, const char *package)
{
    struct arena *arena = search->arena;
    const struct program *program = &search->subject->program;
    struct framework framework = begin(search, kind);
    struct install install;
    framework.certain = true;
    framework.importer = NULL;

    /* The install that is loaded comes first, whatever the files had suggested. */
    struct python_path path = {.arena = arena, .root = program->root};
    const char *site = path_folder(arena, package);
    python_path_add(&path, site, true);
    for (size_t i = 0; i < program->library_count && framework.type->plugins; i++) {
        const char *plugins = up_to(arena, program->libraries[i].path, framework.type->plugins);
        if (plugins)
            python_path_add(&path, path_folder(arena, plugins), true);
    }
    for (size_t i = 0; i < search->path.folder_count; i++) {
        if (text_equal(root_resolve(arena, path.root, search->path.folders[i]->path), site)) {
            for (size_t k = 0; k < search->path.folder_count; k++)
                python_path_add(&path, search->path.folders[k]->path, true);
        }
    }
    install_read(&path, package, &framework, &install);
    /* Where packages are links into a store, a plugin is not found beside the files. */
    if (framework.type->plugins && framework.build == BUILD_CPU && !text_ends(site, "-packages"))
        framework.build = BUILD_UNKNOWN;
    const struct library *kernels =
        install.kernels ? program_library(program, path_name(install.kernels)) : NULL;
    if (kernels && kernels->path)
        install.kernels = kernels->path;
    if (framework.build == BUILD_CUDA) {
        read_kernels(search, &install, &framework);
        install_compare(&path, program, &framework);
    }
    add(search, &framework);
}

static bool belongs_to_framework(const struct binary *binary)
{
    bool belongs = false;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const struct framework_type *type = framework_types[i];
        belongs |= strstr(binary->path, type->module) ||
                   (type->library && text_starts(path_name(binary->path), type->library));
        for (size_t k = 0; k < binary->links.needed.count; k++)
            belongs |= framework_has_library(type, binary->links.needed.items[k]);
    }
    /* conda keeps a framework's own dependencies, such as MAGMA, in the prefix. */
    return belongs || !strstr(binary->path, "-packages/") || strstr(binary->path, "/nvidia/");
}

void python_from_process(struct arena *arena, const struct target *source,
                         const struct situation *situation, struct subject *subject)
{
    struct framework_search search = {
        arena, situation, subject, .path = {.arena = arena, .root = subject->target.command.root}};
    const char *packages[FRAMEWORK_COUNT];
    bool any = false;
    subject->python = (struct python){0};
    for (size_t kind = 0; kind < FRAMEWORK_COUNT; kind++)
        any |= (packages[kind] = loaded_package(arena, &subject->program, framework_types[kind])) !=
               NULL;
    if (!any)
        return;

    /* Its source tells what the map cannot: what it is yet to import, and what it means to keep
     * on the CPU. That can only excuse a framework, so a wrong guess at the source stops nothing.
     */
    if (source->kind == TARGET_PYTHON)
        follow(&search, source);
    /* A library that it has opened may be its way to the GPU. */
    for (size_t i = 0; i < subject->program.own_count; i++) {
        const struct binary *binary = &subject->program.own[i].binary;
        subject->python.uses_gpu_otherwise |=
            binary_has_kernels(binary) && !belongs_to_framework(binary);
    }
    for (size_t kind = 0; kind < FRAMEWORK_COUNT; kind++) {
        struct framework later = begin(&search, kind);
        struct install install;
        if (packages[kind])
            gather_loaded(&search, kind, packages[kind]);
        else if (later.importer && !later.cpu_by_choice &&
                 read_from_path(&search, &later, &install))
            subject->python.uses_gpu_otherwise |= later.build != BUILD_CPU;
    }
}
