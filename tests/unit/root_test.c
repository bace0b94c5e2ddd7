#include "unit.h"

#include "base/root.h"

#include <unistd.h>

static struct root image(void)
{
    scratch_file("image/usr/lib/libx.so.1.2", "inside");
    assert_int_equal(symlink("/usr/lib/libx.so.1.2", scratch_path("image/usr/lib/libx.so")), 0);
    assert_int_equal(symlink("../../usr/lib", scratch_path("image/lib")), 0);
    assert_int_equal(symlink("/bin/sh", scratch_path("image/bin/tool")), 0);
    assert_int_equal(symlink("loop", scratch_path("image/loop")), 0);
    return (struct root){.folder = scratch_path("image")};
}

TEST(links_are_followed_inside_the_root)
{
    struct root root = image();
    assert_string_equal(root_real(arena, root, "/lib/./libx.so"), "/usr/lib/libx.so.1.2");
    assert_string_equal(root_read_text(arena, root, "/lib/libx.so", 64, NULL), "inside");
    assert_int_equal(root_list(arena, root, "/lib").count, 2);
    assert_true(root_same_file(arena, root, "/lib/libx.so", ROOT_HOST,
                               scratch_path("image/usr/lib/libx.so.1.2")));
}

TEST(a_known_neighbour_does_not_change_a_real_path)
{
    static const char *const names[] = {"lib/libx.so", "lib64/libx.so", "lib/../lib64/./libx.so",
                                        "lib/sub/../liby.so", "lib/liby.so"};
    scratch_file("host/lib/libx.so.1", "");
    scratch_file("host/store/liby.so", "");
    scratch_file("host/store/sub/file", "");
    assert_int_equal(symlink("libx.so.1", scratch_path("host/lib/libx.so")), 0);
    assert_int_equal(symlink("lib", scratch_path("host/lib64")), 0);
    assert_int_equal(symlink("../store/sub", scratch_path("host/lib/sub")), 0);
    assert_int_equal(symlink(scratch_path("host/store/liby.so"), scratch_path("host/lib/liby.so")),
                     0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = path_join(arena, scratch_path("host"), names[i]);
        const char *real = path_real(arena, path);
        assert_string_equal(root_resolve_near(arena, ROOT_HOST, path, NULL), real);
        for (size_t k = 0; k < COUNT_OF(names); k++) {
            const char *known = path_real(arena, path_join(arena, scratch_path("host"), names[k]));
            assert_string_equal(root_resolve_near(arena, ROOT_HOST, path, known), real);
        }
    }
    assert_string_equal(root_resolve_near(arena, image(), "/lib/libx.so", "/usr/lib/other"),
                        "/usr/lib/libx.so.1.2");
}

TEST(no_link_leads_to_the_hosts_files)
{
    struct root root = image();
    assert_null(root_search(arena, root, "tool", "/bin", "/"));
    assert_non_null(root_search(arena, ROOT_HOST, "tool", scratch_path("image/bin"), "/"));
    assert_false(root_has(arena, root, "/../../../../bin/sh"));
    assert_null(root_real(arena, root, "/loop"));
}

TEST(an_error_names_the_path_that_the_job_knows)
{
    struct error error;
    assert_null(root_read(arena, image(), "/lib/absent", 64, NULL, &error));
    assert_true(text_starts(error.text, "/lib/absent: "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT(links_are_followed_inside_the_root),
        UNIT(a_known_neighbour_does_not_change_a_real_path),
        UNIT(no_link_leads_to_the_hosts_files),
        UNIT(an_error_names_the_path_that_the_job_knows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
