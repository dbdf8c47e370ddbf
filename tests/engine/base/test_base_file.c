#include "engine/base/support.h"

#include <signal.h>
#include <sys/resource.h>

static void assert_file(const char *path, const char *expected, size_t expected_size) {
  char *data = NULL;
  size_t size = 0;
  ASSERT_OK(file_read(path, expected_size, &data, &size, &failure));
  assert_int_equal(size, expected_size);
  assert_memory_equal(data, expected, size);
  assert_int_equal(data[size], '\0');
  free(data);
}

static void files_come_back_up_to_the_limit(void **state) {
  (void)state;
  static char content[20000];
  for (size_t i = 0; i < sizeof content; i++) content[i] = (char)(i % 251);
  static const size_t sizes[] = {0, 1, 4095, 4096, 4097, 8192, sizeof content};
  file_path folder = scratch_create(), path = path_in(folder.text, "file");
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    ASSERT_OK(file_write(path.text, content, sizes[i], &failure));
    assert_file(path.text, content, sizes[i]);
    char *data = NULL;
    size_t size = 0;
    if (sizes[i] > 0) ASSERT_FAILS(file_read(path.text, sizes[i] - 1, &data, &size, &failure), LEVADA_INVALID, "limit");
    assert_null(data);
  }
  scratch_remove(folder.text);
}

static void an_unfinished_write_leaves_the_old_file(void **state) {
  (void)state;
  file_path folder = scratch_create(), path = path_in(folder.text, "file");
  ASSERT_OK(file_write(path.text, "old", 3, &failure));
  file_writer writer;
  ASSERT_OK(file_writer_open(&writer, path.text, &failure));
  fputs("new", writer.stream);
  fflush(writer.stream);
  assert_file(path.text, "old", 3);
  file_writer_discard(&writer);
  file_writer_discard(&writer);

  struct rlimit usual;
  assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
  levada_status status = file_write(path.text, "too long", 8, &failure);
  static const char pages[1 << 16]; // Written past the stream's buffer, so nothing is left for the commit to fail on.
  levada_status opened = file_writer_open(&writer, path.text, &failure);
  if (opened == LEVADA_OK) fwrite(pages, 1, sizeof pages, writer.stream);
  levada_status committed = opened == LEVADA_OK ? file_writer_commit(&writer, &failure) : opened;
  setrlimit(RLIMIT_FSIZE, &usual);
  assert_int_equal(status, LEVADA_IO);
  assert_int_equal(committed, LEVADA_IO);
  assert_non_null(strstr(failure.message, "File too large"));
  assert_file(path.text, "old", 3);
  assert_int_equal(folder_count(folder.text, NULL), 1);
  scratch_remove(folder.text);
}

static void failures_name_the_path(void **state) {
  (void)state;
  file_path folder = scratch_create(), deep = path_in(folder.text, "a/b/c"), file = path_in(deep.text, "file");
  char *data = NULL;
  size_t size = 0;
  ASSERT_FAILS(file_read(file.text, 10, &data, &size, &failure), LEVADA_IO, file.text);
  ASSERT_FAILS(file_write(file.text, "x", 1, &failure), LEVADA_IO, file.text);
  ASSERT_OK(file_make_folders(deep.text, &failure));
  ASSERT_OK(file_make_folders(deep.text, &failure));
  ASSERT_OK(file_write(file.text, "x", 1, &failure));
  ASSERT_FAILS(file_make_folders(file.text, &failure), LEVADA_IO, file.text);
  ASSERT_FAILS(file_write(deep.text, "x", 1, &failure), LEVADA_IO, "not a regular file");
  ASSERT_FAILS(file_read(deep.text, 10, &data, &size, &failure), LEVADA_IO, deep.text);
  scratch_remove(folder.text);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(files_come_back_up_to_the_limit),
                                     cmocka_unit_test(an_unfinished_write_leaves_the_old_file),
                                     cmocka_unit_test(failures_name_the_path)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
