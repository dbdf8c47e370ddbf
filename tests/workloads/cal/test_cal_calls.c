// The public calls that take CAL files.
#include "engine/base/file.h"

#include <levada/cal.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

static char path[] = "/tmp/levada-XXXXXX.cal";

static int make_file(void **state) {
  (void)state;
  int descriptor = mkstemps(path, 4);
  return descriptor < 0 ? -1 : close(descriptor);
}

static int remove_file(void **state) {
  (void)state;
  return unlink(path);
}

static void save(const char *words) { assert_int_equal(file_write(path, words, strlen(words), NULL), LEVADA_OK); }

static void a_refusal_needs_no_place_for_its_messages(void **state) {
  (void)state;
  save("actor A() ==>: int x := y; end");
  levada_flow *flow = NULL;
  assert_int_equal(levada_cal_check(path, NULL, 0, NULL, NULL, NULL), LEVADA_INVALID);
  assert_int_equal(levada_cal_load(path, NULL, 0, NULL, 0, NULL, &flow, NULL, NULL), LEVADA_INVALID);
  assert_null(flow);
}

static void the_calls_for_graph_files_take_cal(void **state) {
  (void)state;
  save("actor A(int N) ==>: int x[N]; end");
  levada_flow *flow = NULL;
  levada_settings *values = NULL;
  levada_error error;
  assert_int_equal(levada_flow_check_file(NULL, path, NULL, &error), LEVADA_OK);
  assert_int_equal(levada_flow_load(NULL, path, NULL, &flow, &error), LEVADA_INVALID);
  assert_non_null(strstr(error.message, ":1:27: error: parameter 'N'"));
  assert_int_equal(levada_settings_create(&values, NULL), LEVADA_OK);
  assert_int_equal(levada_settings_set(values, "N", "3", NULL), LEVADA_OK);
  assert_int_equal(levada_flow_load(NULL, path, values, &flow, &error), LEVADA_OK);
  levada_settings_destroy(values);
  assert_int_equal(levada_flow_run(flow, NULL, NULL, &error), LEVADA_OK);
  levada_flow_destroy(flow);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_refusal_needs_no_place_for_its_messages),
                                     cmocka_unit_test(the_calls_for_graph_files_take_cal)};
  return cmocka_run_group_tests(tests, make_file, remove_file);
}
