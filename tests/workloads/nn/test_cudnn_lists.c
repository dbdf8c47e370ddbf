// Our declarations of cuDNN's interface against its headers.
#include "engine/base/support.h"
#include "workloads/nn/conv/cudnn_lists.h"

#if __has_include(<cudnn.h>) && __has_include(<cuda_runtime_api.h>)
#include <cuda.h>
#include <cudnn.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void declarations_match(void **state) {
  (void)state;
#define X(name, value) assert_int_equal(name, value);
  CUDNN_CONSTANTS(X)
#undef X
#define X(name, parameters) assert_true(__builtin_types_compatible_p(__typeof__(cudnn##name), unsigned parameters));
  CUDNN_FUNCTIONS(X)
#undef X
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(declarations_match)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) {
  puts("cuDNN's headers are not installed.");
  return 77;
}
#endif
