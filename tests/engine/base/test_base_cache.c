#include "engine/base/cache.h"
#include "engine/base/support.h"

static file_path folder;

static int enter_folder(void **state) {
  (void)state;
  folder = scratch_create();
  return setenv("XDG_CACHE_HOME", folder.text, 1);
}

static int leave_folder(void **state) {
  (void)state;
  scratch_remove(folder.text);
  return 0;
}

static cache_key key_of(const char *first, const char *second) {
  return cache_key_of("shelf", (const char *[]){first, second, NULL});
}

static bool holds(cache_key key, const char *expected, size_t expected_size) {
  char *data = NULL;
  size_t size = 0;
  bool hit = cache_load(key, &data, &size);
  assert_int_equal(hit, data != NULL);
  if (hit) {
    assert_int_equal(size, expected_size);
    assert_memory_equal(data, expected, size);
  }
  free(data);
  return hit;
}

static void only_the_same_parts_hit(void **state) {
  (void)state;
  assert_false(holds(key_of("ab", "c"), "", 0));
  cache_store(key_of("ab", "c"), "x\0y", 3);
  assert_true(holds(key_of("ab", "c"), "x\0y", 3));
  assert_false(holds(key_of("a", "bc"), "", 0));
  assert_false(holds(key_of("c", "ab"), "", 0));
  cache_store(key_of("ab", "c"), "", 0);
  assert_true(holds(key_of("ab", "c"), "", 0));
}

static void any_damage_is_a_miss(void **state) {
  (void)state;
  cache_key key = key_of("a", "b");
  cache_store(key, "result", 6);
  file_path entry = {""};
  assert_int_equal(folder_count(path_in(folder.text, "levada/shelf").text, &entry), 1);
  char *bytes = NULL;
  size_t size = 0;
  ASSERT_OK(file_read(entry.text, 1000, &bytes, &size, &failure));
  for (size_t i = 0; i < size; i++) {
    ASSERT_OK(file_write(entry.text, bytes, i, &failure));
    assert_false(holds(key, "result", 6));
    bytes[i] ^= 1;
    ASSERT_OK(file_write(entry.text, bytes, size, &failure));
    assert_false(holds(key, "result", 6));
    bytes[i] ^= 1;
  }
  ASSERT_OK(file_write(entry.text, bytes, size + 1, &failure));
  assert_false(holds(key, "result", 6));
  ASSERT_OK(file_write(entry.text, bytes, size, &failure));
  assert_true(holds(key, "result", 6));
  free(bytes);
}

static void an_unwritable_cache_misses(void **state) {
  (void)state;
  ASSERT_OK(file_write(path_in(folder.text, "levada").text, "", 0, &failure));
  cache_store(key_of("a", "b"), "result", 6);
  assert_false(holds(key_of("a", "b"), "result", 6));
}

static void the_home_folder_is_the_fallback(void **state) {
  (void)state;
  char *home = variable_replace("HOME", folder.text);
  setenv("XDG_CACHE_HOME", "relative", 1);
  cache_store(key_of("a", "b"), "result", 6);
  assert_int_equal(folder_count(path_in(folder.text, ".cache/levada/shelf").text, NULL), 1);
  unsetenv("XDG_CACHE_HOME");
  assert_true(holds(key_of("a", "b"), "result", 6));
  unsetenv("HOME");
  cache_store(key_of("a", "b"), "result", 6);
  assert_false(holds(key_of("a", "b"), "result", 6));
  variable_restore("HOME", home);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(only_the_same_parts_hit, enter_folder, leave_folder),
      cmocka_unit_test_setup_teardown(any_damage_is_a_miss, enter_folder, leave_folder),
      cmocka_unit_test_setup_teardown(an_unwritable_cache_misses, enter_folder, leave_folder),
      cmocka_unit_test_setup_teardown(the_home_folder_is_the_fallback, enter_folder, leave_folder),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
