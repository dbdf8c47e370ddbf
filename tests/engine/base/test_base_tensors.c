#include "engine/base/support.h"
#include "engine/base/tensors.h"

static void shapes_have_sizes_and_labels(void **state) {
  (void)state;
  size_t size = 0;
  assert_true(shape_bytes(&(levada_shape){LEVADA_I16}, &size) && size == 2);
  assert_true(shape_bytes(&(levada_shape){LEVADA_F64, 2, {3, 5}}, &size) && size == 120);
  assert_true(shape_bytes(&(levada_shape){LEVADA_F32, 2, {3, 0}}, &size) && size == 0);
  assert_false(shape_bytes(&(levada_shape){LEVADA_F32, 2, {SIZE_MAX / 4, 2}}, &size));
  assert_false(shape_bytes(&(levada_shape){LEVADA_F32, LEVADA_MAX_RANK + 1}, &size));
  assert_true(shape_equal(&(levada_shape){LEVADA_U8, 1, {3, 1}}, &(levada_shape){LEVADA_U8, 1, {3, 2}}));
  assert_false(shape_equal(&(levada_shape){LEVADA_U8, 1, {3}}, &(levada_shape){LEVADA_I8, 1, {3}}));

  levada_shape longest = {LEVADA_F32, LEVADA_MAX_RANK};
  memset(longest.sizes, 0xFF, sizeof longest.sizes);
  shape_label label = shape_describe(&longest);
  assert_int_equal(label.text[strlen(label.text) - 1], ']');
}

static void tensors_are_found_by_name_and_shape(void **state) {
  (void)state;
  levada_shape shape = {LEVADA_F32, 2, {2, 3}}, other = {LEVADA_F32, 2, {3, 2}};
  levada_tensors *tensors = NULL;
  void *first = NULL, *second = NULL;
  const void *found = NULL;
  ASSERT_OK(levada_tensors_create(&tensors, &failure));
  ASSERT_OK(levada_tensors_add(tensors, "w", &shape, &first, &failure));
  ASSERT_OK(levada_tensors_add(tensors, "b", &other, &second, &failure));
  assert_memory_equal(first, (float[6]){0}, sizeof(float[6]));
  ASSERT_OK(levada_tensors_get(tensors, "w", &shape, &found, &failure));
  assert_ptr_equal(found, first);
  assert_ptr_equal(tensors_at(tensors, 1), tensors_find(tensors, "b"));
  ASSERT_FAILS(levada_tensors_get(tensors, "w", &other, &found, &failure), LEVADA_INVALID,
               "is F32[2, 3]: expected F32[3, 2]");
  ASSERT_FAILS(levada_tensors_get(tensors, "v", &shape, &found, &failure), LEVADA_INVALID, "'v'");
  ASSERT_FAILS(levada_tensors_add(tensors, "w", &shape, &second, &failure), LEVADA_INVALID, "two tensors");
  other.sizes[0] = SIZE_MAX;
  ASSERT_FAILS(levada_tensors_add(tensors, "v", &other, &second, &failure), LEVADA_INVALID, "impossible");
  assert_null(tensors_at(tensors, 2));
  levada_tensors_destroy(tensors);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(shapes_have_sizes_and_labels),
                                     cmocka_unit_test(tensors_are_found_by_name_and_shape)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
