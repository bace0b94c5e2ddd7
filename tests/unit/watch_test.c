/* The watcher's readers: the driver's log, a process's maps and threads, and its own folder. */
#include "unit.h"

#include "base/folder.h"
#include "common/deadline.h"
#include "native/coredump.h"
#include "process/mapped.h"
#include "process/processes.h"
#include "python/frameworks.h"
#include "running/errorlog.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOON_MS (INT64_C(20000) * 86400000 + INT64_C(12) * 3600000)
#define FAULT "Returning 700 (CUDA_ERROR_ILLEGAL_ADDRESS) from "
#define MEMORY "Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuMemAlloc_v2"

static void say(struct error_log *log, int second, const char *text)
{
    const char *line = arena_format(arena, "[12:00:%02d.000][77][CUDA][E] %s\n", second, text);
    error_log_feed(log, line, strlen(line), NOON_MS + second * INT64_C(1000) + 5);
}

static struct error_log *new_log(void)
{
    return arena_alloc(arena, sizeof(struct error_log));
}

TEST(what_healthy_programs_log_is_noise)
{
    struct error_log *log = new_log();
    say(log, 0, "No CUDA context is current to the calling thread");
    say(log, 0, "Returning 201 (CUDA_ERROR_INVALID_CONTEXT) from cuCtxGetDevice_v2");
    say(log, 0, "Returning 600 (CUDA_ERROR_NOT_READY) from cuEventQuery");
    say(log, 0, "Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuPointerGetAttribute");
    assert_int_equal(log->lines, 4);
    assert_null(error_log_cause(log));
}

TEST(a_stamp_from_before_the_step_is_not_believed)
{
    struct error_log *log = new_log();
    const char line[] = "[12:00:00.000][77][CUDA][E] " MEMORY "\n";
    log->since_ms = NOON_MS + 40000;
    error_log_feed(log, line, strlen(line), NOON_MS + 41000);
    assert_int_equal(error_log_cause(log)->last_ms, NOON_MS + 41000);
}

TEST(a_fault_keeps_its_first_call_and_outweighs_all_that_follows)
{
    struct error_log *log = new_log();
    say(log, 1, MEMORY);
    say(log, 2, FAULT "cuMemcpyDtoH_v2");
    say(log, 3, "Sticky error detected");
    say(log, 3, FAULT "cuMemFree_v2");
    for (int i = 0; i < 100; i++)
        say(log, 50, arena_format(arena, "Returning 1 (X) from cuCall%d", i));
    const struct log_error *cause = error_log_cause(log);
    assert_int_equal(cause->weight, LOG_FATAL);
    assert_string_equal(cause->call, "cuMemcpyDtoH_v2");
    assert_int_equal(cause->first_ms, NOON_MS + 2000);
    assert_int_equal(cause->thread, 77);
    assert_int_equal(log->count, LOG_KINDS);
}

TEST(the_last_burst_explains_a_failure)
{
    struct error_log *log = new_log();
    say(log, 1, MEMORY);
    say(log, 2, "Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuMemFree_v2");
    assert_int_equal(error_log_cause(log)->number, 2);
    say(log, 40, "One or more of block dimensions is too large");
    say(log, 40, "Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel");
    assert_string_equal(error_log_cause(log)->call, "cuLaunchKernel");
    assert_contains(error_log_cause(log)->detail, "block dimensions");
}

TEST(the_runtime_logs_some_errors_without_a_call)
{
    struct error_log *log = new_log();
    say(log, 0, "Invalid device number 3 provided, must be in the range of 0 to 0");
    assert_int_equal(error_log_cause(log)->weight, LOG_ORDINAL);
    say(log, 0, "Insufficient driver: 12090 < 13000");
    assert_int_equal(error_log_cause(log)->number, 35);
}

TEST(missing_code_counts_once_a_kernel_is_wanted)
{
    struct error_log *log = new_log();
    say(log, 0, "Returning 209 (CUDA_ERROR_NO_BINARY_FOR_GPU) from cuModuleLoadData");
    assert_int_equal(error_log_cause(log)->weight, LOG_CALL);
    say(log, 0, "Kernel (_Z3putPi) cannot be found in library");
    say(log, 0, "Returning 209 (CUDA_ERROR_NO_BINARY_FOR_GPU) from cuLibraryGetKernel");
    assert_int_equal(error_log_cause(log)->weight, LOG_START);
}

TEST(a_line_may_come_in_pieces_from_any_time_zone_and_after_an_endless_one)
{
    struct error_log *log = new_log();
    const char *line = "\n[17:44:58.250][9][CUDA][E] " MEMORY "\r\n";
    for (int i = 0; i < 100000; i++)
        error_log_feed(log, "x", 1, NOON_MS);
    for (; *line; line++)
        error_log_feed(log, line, 1, NOON_MS);
    assert_string_equal(error_log_cause(log)->call, "cuMemAlloc_v2");
    assert_int_equal(error_log_cause(log)->first_ms, NOON_MS - 1750);
}

static struct mapped digest(const char *const *paths)
{
    struct text text = {.arena = arena};
    for (; *paths; paths++)
        text_format(&text, "7f00-7f10 r-xp 00000000 08:01 12    %s\n", *paths);
    return maps_digest(text_string(&text), ALL_FRAMEWORKS);
}
#define DIGEST(...) digest((const char *const[]){__VA_ARGS__, NULL})
#define SITE "/opt/torch/lib/python3.12/site-packages/"

TEST(maps_show_cuda_and_frameworks)
{
    assert_false(DIGEST("/usr/lib/libc.so.6", "/usr/lib/libmpi.so.40").gpu_code);
    assert_false(
        DIGEST(SITE "numpy/_core.so", "/opt/torch/lib/python3.12/lib-dynload/a.so").gpu_code);
    assert_true(DIGEST(SITE "cupy/_core/core.so").gpu_code);
    assert_true(DIGEST("/usr/lib/libcuda.so.580.1").driver);
    assert_false(DIGEST("/usr/lib/libcuda.so.580.1", "/dev/nvidia0").context);
    assert_true(DIGEST("/dev/nvidia-uvm").context);
    assert_int_equal(DIGEST(SITE "cupy/a.so").signature,
                     DIGEST(SITE "cupy/a.so", SITE "cupy/b.so").signature);
    assert_int_not_equal(DIGEST(SITE "cupy/a.so").signature,
                         DIGEST(SITE "cupy/a.so", SITE "jaxlib/b.so").signature);
}

static void *find_self(void *found)
{
    *(bool *)found = proc_has_thread(getpid(), (uint64_t)pthread_self()) &&
                     !proc_mark_names(proc_thread_mark(getpid()), (uint64_t)pthread_self());
    return NULL;
}

TEST(a_thread_is_found_by_the_number_that_the_log_gives_it)
{
    pthread_t thread;
    bool found = false;
    assert_true(proc_mark_names(proc_thread_mark(getpid()), (uint64_t)pthread_self()));
    assert_false(proc_has_thread(getpid(), 4096));
    assert_int_equal(pthread_create(&thread, NULL, find_self, &found), 0);
    pthread_join(thread, NULL);
    assert_true(found);
}

TEST(an_actor_counts_as_changed_only_when_it_has)
{
    struct processes table = {0};
    processes_add_task(&table, getpid(), 0);
    struct actor actor = process_actor(&table.items[0]);
    assert_false(actor_refresh(&actor, &table));
    table.items[0].active = 2;
    assert_true(actor_refresh(&actor, &table));
    table.items[0].active = 0;
    assert_false(actor_refresh(&actor, &table));
    assert_int_equal(actor.active, 2);
    processes_free(&table);
}

TEST(descendants_are_found_and_forgotten)
{
    struct processes table = {0};
    processes_add_task(&table, getppid(), 3);
    processes_add_task(&table, getpid(), 5);
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    processes_discover(&table, deadline_now());
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_non_null(processes_find(&table, child));
    assert_int_equal(processes_find(&table, child)->task, 5);
    processes_refresh(&table, deadline_now());
    assert_null(processes_find(&table, child));
    processes_free(&table);
}

TEST(a_sweep_takes_only_folders_without_a_watcher_or_a_task)
{
    const char *parent = path_folder(arena, scratch_file("tmp/gpu-check.notes", "mine"));
    struct folder live = folder_create(arena, parent, "job");
    struct folder left = folder_create(arena, parent, "job");
    struct folder serving = folder_create(arena, parent, NULL);
    const char *left_path = left.path;
    const char *serving_path = serving.path;
    assert_string_equal(live.path, folder_path(arena, parent, "job"));
    assert_true(folder_serve(&left, 2147483647));
    assert_true(folder_serve(&serving, getpid()));
    folder_close(&left);
    folder_close(&serving);
    assert_null(folder_visit(left_path).path);

    folder_sweep(parent, deadline_after(10000));
    assert_false(file_is_folder(left_path));
    assert_true(file_is_folder(serving_path));
    struct folder visit = folder_visit(live.path);
    assert_true(folder_mark(&visit, "said"));
    assert_true(folder_marked(&live, "said") > 0);
    folder_close(&visit);
    folder_remove(&live);
    assert_int_equal(file_list(arena, parent).count, 2);
}

TEST(no_folder_is_made_where_others_could_replace_it)
{
    const char *parent = path_folder(arena, scratch_path("open/x"));
    assert_int_equal(chmod(parent, 0777), 0);
    assert_null(folder_create(arena, parent, NULL).path);
}

TEST(a_file_that_is_no_core_dump_names_no_kernel)
{
    size_t size;
    char *image = file_read(arena, "/proc/self/exe", 256 << 20, &size, NULL);
    assert_non_null(image);
    assert_null(coredump_kernel(arena, image, size));
    assert_null(coredump_kernel(arena, image, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT(what_healthy_programs_log_is_noise),
        UNIT(a_stamp_from_before_the_step_is_not_believed),
        UNIT(a_fault_keeps_its_first_call_and_outweighs_all_that_follows),
        UNIT(the_last_burst_explains_a_failure),
        UNIT(the_runtime_logs_some_errors_without_a_call),
        UNIT(missing_code_counts_once_a_kernel_is_wanted),
        UNIT(a_line_may_come_in_pieces_from_any_time_zone_and_after_an_endless_one),
        UNIT(maps_show_cuda_and_frameworks),
        UNIT(a_thread_is_found_by_the_number_that_the_log_gives_it),
        UNIT(an_actor_counts_as_changed_only_when_it_has),
        UNIT(descendants_are_found_and_forgotten),
        UNIT(a_sweep_takes_only_folders_without_a_watcher_or_a_task),
        UNIT(no_folder_is_made_where_others_could_replace_it),
        UNIT(a_file_that_is_no_core_dump_names_no_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
