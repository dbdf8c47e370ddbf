// NVRTC, which runs without a GPU.
#include "engine/base/support.h"
#include "engine/device/cuda/compiler.h"

#include <signal.h>

extern const char embedded_conformance_cl[];

static void require_compiler(void) {
  if (cuda_compiler_load(&failure) == LEVADA_OK) return;
  print_message("%s\n", failure.message);
  skip();
}

static void each_architecture_has_its_own_cubin(void **state) {
  (void)state;
  require_compiler();
  file_path folder = scratch_create();
  char *old = variable_replace("XDG_CACHE_HOME", folder.text), *cubins[3];
  static const unsigned architectures[] = {90, 80, 90};
  size_t sizes[3];
  for (size_t i = 0; i < 3; i++) {
    ASSERT_OK(cuda_compile(embedded_conformance_cl, architectures[i], &cubins[i], &sizes[i], &failure));
    assert_memory_equal(cubins[i], "\177ELF", 4);
    assert_non_null(memmem(cubins[i], sizes[i], ".text.affine", sizeof ".text.affine"));
  }
  assert_int_equal(folder_count(path_in(folder.text, "levada/cuda").text, NULL), 2);
  assert_true(sizes[0] != sizes[1] || memcmp(cubins[0], cubins[1], sizes[0]) != 0);
  assert_int_equal(sizes[0], sizes[2]);
  assert_memory_equal(cubins[0], cubins[2], sizes[0]);
  for (size_t i = 0; i < 3; i++) free(cubins[i]);
  variable_restore("XDG_CACHE_HOME", old);
  scratch_remove(folder.text);
}

static void failures_have_the_log(void **state) {
  (void)state;
  require_compiler();
  char *cubin = NULL;
  size_t size = 0;
  ASSERT_FAILS(cuda_compile("\nint x = never_declared;", 90, &cubin, &size, &failure), LEVADA_DEVICE, "program(2)");
  ASSERT_FAILS(cuda_compile("", 7, &cubin, &size, &failure), LEVADA_DEVICE, "architecture");
  assert_null(cubin);
}

static void the_features_compile(void **state) {
  (void)state;
  require_compiler();
  extern const char embedded_collective_cl[], embedded_teamwork_cl[], embedded_repeat_cl[];
  char *source = NULL, *cubins[3] = {0};
  size_t sizes[3];
  assert_true(asprintf(&source, "#define LEVADA_SHUFFLES\n#define LEVADA_ATOMICS\n#define LEVADA_DOUBLES\n%s%s",
                       embedded_collective_cl, embedded_teamwork_cl) > 0);
  ASSERT_OK(cuda_compile(source, 90, &cubins[0], &sizes[0], &failure));
  ASSERT_OK(cuda_compile_fast(source, 90, &cubins[1], &sizes[1], &failure));
  assert_true(sizes[0] != sizes[1] || memcmp(cubins[0], cubins[1], sizes[0]) != 0);
  if (!cuda_compiler_is_before(12, 4)) ASSERT_OK(cuda_compile(embedded_repeat_cl, 90, &cubins[2], &sizes[2], &failure));
  for (size_t i = 0; i < 3; i++) free(cubins[i]);
  free(source);
}

static void on_signal(int number, siginfo_t *info, void *context) { (void)number, (void)info, (void)context; }

static void a_handler_keeps_its_flags(void **state) {
  (void)state;
  require_compiler();
  file_path folder = scratch_create();
  char *old = variable_replace("XDG_CACHE_HOME", folder.text), *cubin = NULL;
  size_t size = 0;
  struct sigaction usual, found;
  sigaction(SIGINT, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, &usual);
  ASSERT_OK(cuda_compile("LEVADA_KERNEL void idle() {}", 90, &cubin, &size, &failure));
  sigaction(SIGINT, &usual, &found);
  assert_true(found.sa_sigaction == on_signal);
  assert_int_equal(found.sa_flags & (SA_SIGINFO | SA_RESTART), SA_SIGINFO);
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  assert_false(sigismember(&mask, SIGINT));
  free(cubin);
  variable_restore("XDG_CACHE_HOME", old);
  scratch_remove(folder.text);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_architecture_has_its_own_cubin),
                                     cmocka_unit_test(failures_have_the_log), cmocka_unit_test(the_features_compile),
                                     cmocka_unit_test(a_handler_keeps_its_flags)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
