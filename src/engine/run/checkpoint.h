// A job's state in a folder, which a crash at any moment leaves whole:
//
//   state.json               the format's version, the workload's notes, and the name and checksum of the tensors
//   state-N.safetensors      the tensors of levada_job_save, and the workload's own
//
// New tensors get a new N, and replacing state.json is the one step that makes them the checkpoint.
#ifndef LEVADA_RUN_CHECKPOINT_H
#define LEVADA_RUN_CHECKPOINT_H

#include <levada/graph.h>

#include <jansson.h>

// Starts as `{0}`.
typedef struct checkpoint {
  char *folder;
  uint64_t number, checksum; // Of the tensors in the folder. The number is 0 while there are none.
} checkpoint;

// Touches nothing. Call checkpoint_deinit also after a failure.
levada_status checkpoint_init(checkpoint *self, const char *folder, levada_error *error);
void checkpoint_deinit(checkpoint *self);

// Whether the folder has a state.json of ours, sound or not.
bool checkpoint_exists(const char *folder);
// Whether writing one there would replace nothing but a checkpoint.
bool checkpoint_is_free(const char *folder);
// Removes a checkpoint's files, and then the folder if it is empty.
void checkpoint_remove(const char *folder);

// Saves `job`, between runs, and takes over the tensors in `own`. Without a job only the notes change, and a first
// checkpoint stands for a job that has not begun.
levada_status checkpoint_write(checkpoint *self, const json_t *notes, levada_job *job, levada_tensors *own,
                               levada_error *error);

// Refuses a checkpoint that is cut off, changed or from a later release. The caller frees the two results, also after a
// failure. The tensors, for levada_job_load, are null if the job had not begun.
levada_status checkpoint_read(checkpoint *self, json_t **out_notes, levada_tensors **out_tensors, levada_error *error);

#endif
