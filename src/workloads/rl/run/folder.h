// The folder that a run is written to. Nothing in it is replaced unasked, and nothing but a run's own files ever is.
#ifndef LEVADA_RL_FOLDER_H
#define LEVADA_RL_FOLDER_H

#include "workloads/rl/settings/setup.h"

typedef enum rl_run_file { RUN_POLICY, RUN_CONFIG, RUN_PROGRESS, RUN_CURVE, RUN_PLAN, RUN_FILE_COUNT } rl_run_file;

// Starts as `{0}`.
typedef struct rl_folder {
  char *path;
  char *files[RUN_FILE_COUNT];
} rl_folder;

// Works out the paths, and touches nothing.
levada_status rl_folder_init(rl_folder *folder, const char *path, levada_error *error);
void rl_folder_deinit(rl_folder *folder);

// Refuses a folder that has anything in it, or with `overwrite`, one where a file in the way is not a run's.
levada_status rl_folder_check(const rl_folder *folder, bool overwrite, levada_error *error);

// Makes a folder that passed the check, unless another run has taken it since.
levada_status rl_folder_make(const rl_folder *folder, bool overwrite, levada_error *error);

// Makes runs/ALGORITHM-ENVIRONMENT-N, with the first N that is free.
levada_status rl_folder_make_new(rl_folder *folder, const rl_setup *setup, levada_error *error);

#endif
