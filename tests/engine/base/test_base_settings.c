#include "engine/base/settings.h"
#include "engine/base/support.h"

static levada_settings *settings;

static int create(void **state) {
  (void)state;
  return (int)levada_settings_create(&settings, NULL);
}

static int destroy(void **state) {
  (void)state;
  levada_settings_destroy(settings);
  return 0;
}

static void set(const char *key, const char *value) { ASSERT_OK(levada_settings_set(settings, key, value, &failure)); }

static void a_key_keeps_its_place_when_set_again(void **state) {
  (void)state;
  set("b", "1");
  set("a", "2");
  set("b", levada_settings_get(settings, "a"));
  const char *key = NULL, *value = NULL;
  assert_true(settings_entry(settings, 0, &key, &value));
  assert_string_equal(key, "b");
  assert_string_equal(value, "2");
  assert_false(settings_entry(settings, 2, &key, &value));
  assert_null(levada_settings_get(settings, "c"));
  assert_null(levada_settings_get(NULL, "a"));
  ASSERT_FAILS(levada_settings_set(settings, "", "1", &failure), LEVADA_INVALID, "name");
}

static void numbers_are_exact_and_in_range(void **state) {
  (void)state;
  int64_t whole = 0;
  double number = 0;
  ASSERT_FAILS(levada_settings_integer(settings, "n", 0, 1, &whole, &failure), LEVADA_INVALID, "n is not set");
  set("n", "9007199254740993");
  ASSERT_OK(levada_settings_integer(settings, "n", 0, INT64_MAX, &whole, &failure));
  assert_int_equal(whole, 9007199254740993);
  set("n", "5e4");
  ASSERT_OK(levada_settings_integer(settings, "n", 50000, 50000, &whole, &failure));
  ASSERT_FAILS(levada_settings_integer(settings, "n", 0, 49999, &whole, &failure), LEVADA_INVALID, "from 0 to 49999");
  static const char *const refused[] = {"", "1.5", "12x", "9223372036854775808", "1e19"};
  for (size_t i = 0; i < COUNT_OF(refused); i++) {
    set("n", refused[i]);
    ASSERT_FAILS(levada_settings_integer(settings, "n", INT64_MIN, INT64_MAX, &whole, &failure), LEVADA_INVALID,
                 "whole");
  }
  set("x", "0.25");
  ASSERT_OK(levada_settings_number(settings, "x", 0, 1, &number, &failure));
  assert_true(number == 0.25);
  ASSERT_FAILS(levada_settings_number(settings, "x", 0.5, 1, &number, &failure), LEVADA_INVALID, "x is '0.25'");
}

static void given_values_overlay_the_defaults(void **state) {
  (void)state;
  static const levada_setting table[] = {{"width", "64"}, {"depth", "2"}, {"path"}, {NULL}};
  levada_settings *resolved = NULL;
  set("depth", "3");
  ASSERT_OK(settings_resolve(table, settings, "net", &resolved, &failure));
  assert_string_equal(levada_settings_get(resolved, "width"), "64");
  assert_string_equal(levada_settings_get(resolved, "depth"), "3");
  assert_null(levada_settings_get(resolved, "path"));
  levada_settings_destroy(resolved);
  ASSERT_FAILS(settings_resolve(NULL, settings, "net", &resolved, &failure), LEVADA_INVALID, "net has no setting");
  set("widht", "1");
  ASSERT_FAILS(settings_resolve(table, settings, "net", &resolved, &failure), LEVADA_INVALID, "did you mean 'width'");
  assert_null(resolved);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(a_key_keeps_its_place_when_set_again, create, destroy),
      cmocka_unit_test_setup_teardown(numbers_are_exact_and_in_range, create, destroy),
      cmocka_unit_test_setup_teardown(given_values_overlay_the_defaults, create, destroy),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
