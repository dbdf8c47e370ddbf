#include "workloads/rl/run/folder.h"

#include "engine/base/error.h"
#include "engine/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const file_names[RUN_FILE_COUNT] = {[RUN_POLICY] = "policy.safetensors",
                                                       [RUN_CONFIG] = "config.yml",
                                                       [RUN_PROGRESS] = "progress.csv",
                                                       [RUN_CURVE] = "curve.svg",
                                                       [RUN_PLAN] = "plan.json"};

levada_status rl_folder_init(rl_folder *folder, const char *path, levada_error *error) {
  if (!*path) return levada_fail(error, LEVADA_INVALID, "the name of the run folder is empty");
  folder->path = strdup(path);
  if (!folder->path) return fail_memory(error, path);
  for (size_t i = 0; i < RUN_FILE_COUNT; i++) {
    text file = {0};
    text_append(&file, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", file_names[i]);
    folder->files[i] = file.data;
    if (file.failed) return fail_memory(error, path);
  }
  return LEVADA_OK;
}

void rl_folder_deinit(rl_folder *folder) {
  for (size_t i = 0; i < RUN_FILE_COUNT; i++) free(folder->files[i]);
  free(folder->path);
  *folder = (rl_folder){0};
}

// A run from before there were plans may lie beside another file of that name.
static bool is_plan(const char *path) {
  char *json = NULL;
  size_t size_bytes = 0;
  bool found = file_read(path, 1 << 20, &json, &size_bytes, NULL) == LEVADA_OK && strstr(json, "\"levada_plan\"");
  free(json);
  return found;
}

static levada_status check_replaceable(const rl_folder *folder, levada_error *error) {
  bool ours = rl_setup_is_saved(folder->files[RUN_CONFIG]);
  for (size_t i = 0; i < RUN_FILE_COUNT; i++) {
    struct stat file;
    if (stat(folder->files[i], &file) == 0 &&
        !(ours && S_ISREG(file.st_mode) && (i != RUN_PLAN || is_plan(folder->files[i]))))
      return levada_fail(error, LEVADA_INVALID,
                         "%s is not part of a Levada run, so it will not be overwritten: choose another folder",
                         folder->files[i]);
  }
  return LEVADA_OK;
}

static bool is_any_file(const char *name) { return strcmp(name, ".") != 0 && strcmp(name, "..") != 0; }

// Also true of one that is still being written.
static bool is_run_file(const char *name) {
  for (size_t i = 0; i < RUN_FILE_COUNT; i++)
    if (strncmp(name, file_names[i], strlen(file_names[i])) == 0) return true;
  return false;
}

static levada_status check_entries(const rl_folder *folder, bool overwrite, bool (*in_the_way)(const char *name),
                                   levada_error *error) {
  DIR *listing = opendir(folder->path);
  if (!listing && errno == ENOENT) return LEVADA_OK;
  if (!listing)
    return levada_fail(error, LEVADA_IO, "cannot use %s as the run folder: %s", folder->path, strerror(errno));
  bool taken = false;
  for (const struct dirent *entry = NULL; !taken && (entry = readdir(listing));) taken = in_the_way(entry->d_name);
  closedir(listing);
  if (!taken) return LEVADA_OK;
  if (overwrite) return check_replaceable(folder, error);
  return levada_fail(error, LEVADA_INVALID,
                     "%s is not empty: choose another folder, or give --overwrite to replace the run in it",
                     folder->path);
}

levada_status rl_folder_check(const rl_folder *folder, bool overwrite, levada_error *error) {
  return check_entries(folder, overwrite, is_any_file, error);
}

levada_status rl_folder_make(const rl_folder *folder, bool overwrite, levada_error *error) {
  TRY(check_entries(folder, overwrite, is_run_file, error));
  return file_make_folders(folder->path, error);
}

levada_status rl_folder_make_new(rl_folder *folder, const rl_setup *setup, levada_error *error) {
  static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.";
  char env[100], path[300];
  snprintf(env, sizeof env, "%s", setup->env->name);
  for (char *at = env; *at; at++)
    if (!strchr(safe, *at)) *at = '_';
  TRY(file_make_folders("runs", error));
  for (size_t number = 1;; number++) { // Only one of two runs that start together succeeds in making a given folder.
    snprintf(path, sizeof path, "runs/%s-%s-%zu", rl_config_algorithm(&setup->config), env, number);
    if (mkdir(path, 0777) == 0) return rl_folder_init(folder, path, error);
    if (errno != EEXIST) return levada_fail(error, LEVADA_IO, "cannot make the folder %s: %s", path, strerror(errno));
  }
}
