// The folder that a run is written to. Nothing in it is replaced unasked, and nothing but a run's own files ever is.
#ifndef LEVADA_RL_FOLDER_H
#define LEVADA_RL_FOLDER_H

#include "workloads/rl/settings/setup.h"

typedef enum rl_run_file {
  RUN_POLICY, // The files of a policy come before its settings.
  RUN_ONNX,
  RUN_CONFIG,
  RUN_PROGRESS,
  RUN_CURVE,
  RUN_PLAN,
  RUN_SPREAD, // Only in the folder of several seeds.
  RUN_FILE_COUNT
} rl_run_file;

// Starts as `{0}`.
typedef struct rl_folder {
  char *path;
  char *files[RUN_FILE_COUNT];
  char *checkpoint, *best; // Folders within.
  bool locked;
  int lock;
} rl_folder;

// Works out the paths, and touches nothing.
levada_status rl_folder_init(rl_folder *folder, const char *path, levada_error *error);
levada_status rl_folder_init_within(rl_folder *folder, const char *parent, const char *name, levada_error *error);
void rl_folder_deinit(rl_folder *folder);

// Refuses a folder that has anything in it, or with `overwrite`, one where a file in the way is not a run's.
levada_status rl_folder_check(const rl_folder *folder, const rl_config *config, bool overwrite, levada_error *error);

// Makes a folder that passed the check, unless another run has taken it since.
levada_status rl_folder_make(const rl_folder *folder, bool overwrite, levada_error *error);

// Makes runs/ALGORITHM-ENVIRONMENT-N, with the first N that is free.
levada_status rl_folder_make_new(rl_folder *folder, const rl_setup *setup, levada_error *error);

// Keeps other runs out until it is unlocked or deinitialised, or the program ends.
levada_status rl_folder_lock(rl_folder *folder, levada_error *error);
void rl_folder_unlock(rl_folder *folder);

// Clears away the files that a killed run left half written.
void rl_folder_remove_unfinished(const rl_folder *folder);

// Refuses the folder of several seeds, which has no policy of its own.
levada_status rl_folder_check_single(const rl_folder *folder, uint64_t first_seed, levada_error *error);

// Whether a run has written its settings or a checkpoint here.
bool rl_folder_holds_run(const rl_folder *folder);

// Removes what an earlier run left and the present one would not replace: its checkpoint, its best policy, its events
// but for the file at `kept_events`, and the files that only a folder of one seed, or of several, has.
void rl_folder_evict(const rl_folder *folder, bool several, const char *kept_events);

// If the earlier run had several seeds, removes their folders but for `kept` from `first_kept` on. Call it first.
void rl_folder_evict_seeds(const rl_folder *folder, uint64_t first_kept, size_t kept);

#endif
