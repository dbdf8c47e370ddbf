// Text, and the messages of failures.
#include "engine/base/support.h"
#include "engine/base/text.h"

static void text_grows(void **state) {
  (void)state;
  text out = {0};
  text_append(&out, "%s", "");
  assert_string_equal(out.data, "");
  for (int i = 0; i < 1000; i++) text_append(&out, "%03d,%.1f;", i, 0.5);
  assert_false(out.failed);
  assert_int_equal(out.length, 8000);
  assert_string_equal(out.data + 7984, "998,0.5;999,0.5;");
  text_deinit(&out);
  assert_null(out.data);
}

static void only_whole_finite_decimals_are_numbers(void **state) {
  (void)state;
  double value = 0;
  assert_true(text_to_number("-2.5e-1", &value) && value == -0.25);
  assert_true(text_to_number("+.5", &value) && value == 0.5);
  static const char *const refused[] = {"", " 1", "1 ", "1,5", "0x10", "nan", "inf", "1e999", "1e", "--1", "."};
  for (size_t i = 0; i < COUNT_OF(refused); i++)
    if (text_to_number(refused[i], &value)) fail_msg("'%s' was read as a number", refused[i]);
}

static const char *suggest(const char *word) {
  static const char *const names[] = {"buffer_size", "batch_size", "gamma", "tau"};
  text_match match = {.word = word};
  for (size_t i = 0; i < COUNT_OF(names); i++) text_match_offer(&match, names[i]);
  return match.best;
}

static void the_nearest_close_name_is_suggested(void **state) {
  (void)state;
  assert_string_equal(suggest("bach_size"), "batch_size");
  assert_string_equal(suggest("GAMMA"), "gamma");
  assert_null(suggest("optimizer"));
  char long_word[500] = "";
  assert_null(suggest(memset(long_word, 'a', sizeof long_word - 1)));
}

static void a_message_takes_context_and_is_cut_to_fit(void **state) {
  (void)state;
  assert_int_equal(levada_fail(NULL, LEVADA_IO, "unheard"), LEVADA_IO);
  levada_fail(&failure, LEVADA_IO, "line %d", 3);
  levada_fail(&failure, LEVADA_INVALID, "file: %s", failure.message);
  assert_int_equal(failure.status, LEVADA_INVALID);
  assert_string_equal(failure.message, "file: line 3");
  levada_fail(&failure, LEVADA_INVALID, "%5000s", "");
  assert_int_equal(strlen(failure.message), sizeof failure.message - 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(text_grows),
                                     cmocka_unit_test(only_whole_finite_decimals_are_numbers),
                                     cmocka_unit_test(the_nearest_close_name_is_suggested),
                                     cmocka_unit_test(a_message_takes_context_and_is_cut_to_fit)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
