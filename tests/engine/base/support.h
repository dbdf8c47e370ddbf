// cmocka, assertions about statuses, and scratch folders.
#ifndef LEVADA_TESTS_SUPPORT_H
#define LEVADA_TESTS_SUPPORT_H

#include "engine/base/error.h"
#include "engine/base/file.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

// The `error` argument of every call under test.
static levada_error failure __attribute__((unused));

// cmocka does not declare that a failure never returns, which misleads the compiler and the analyser.
#define GIVE_UP(...)                                                                                                   \
  do {                                                                                                                 \
    fail_msg(__VA_ARGS__);                                                                                             \
    abort();                                                                                                           \
  } while (0)

#define ASSERT_OK(call)                                                                                                \
  do {                                                                                                                 \
    if ((call) != LEVADA_OK) GIVE_UP("%s", failure.message);                                                           \
  } while (0)

#define ASSERT_FAILS(call, expected, words)                                                                            \
  do {                                                                                                                 \
    failure = (levada_error){0};                                                                                       \
    assert_int_equal(call, expected);                                                                                  \
    assert_int_equal(failure.status, expected);                                                                        \
    if (!strstr(failure.message, words)) GIVE_UP("'%s' lacks '%s'", failure.message, words);                           \
  } while (0)

typedef struct file_path {
  char text[PATH_MAX];
} file_path;

static inline file_path path_in(const char *folder, const char *name) {
  file_path path;
  assert_true(snprintf(path.text, sizeof path.text, "%s/%s", folder, name) < (int)sizeof path.text);
  return path;
}

static inline file_path scratch_create(void) {
  const char *root = getenv("TMPDIR");
  file_path folder = path_in(root && *root ? root : "/tmp", "levada-test-XXXXXX");
  assert_non_null(mkdtemp(folder.text));
  return folder;
}

static inline int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place) {
  (void)info, (void)type, (void)place;
  return remove(path);
}

static inline void scratch_remove(const char *folder) {
  assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

// How many entries `folder` has. `out_last`, unless null, gets the path of one.
static inline size_t folder_count(const char *folder, file_path *out_last) {
  DIR *listing = opendir(folder);
  if (!listing) return 0;
  size_t count = 0;
  for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
    if (*entry->d_name == '.') continue;
    if (out_last) *out_last = path_in(folder, entry->d_name);
    count++;
  }
  closedir(listing);
  return count;
}

// Sets a variable and returns its old value, or null, for variable_restore to put back.
static inline char *variable_replace(const char *name, const char *value) {
  const char *old = getenv(name);
  char *copy = old ? strdup(old) : NULL;
  assert_int_equal(value ? setenv(name, value, 1) : unsetenv(name), 0);
  return copy;
}

static inline void variable_restore(const char *name, char *old) {
  free(variable_replace(name, old));
  free(old);
}

#endif
