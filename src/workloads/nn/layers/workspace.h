// What the blocks on one open device share. They never run at once, so one buffer serves them all.
#ifndef LEVADA_NN_LAYERS_WORKSPACE_H
#define LEVADA_NN_LAYERS_WORKSPACE_H

#include "workloads/nn/layers/method.h"

enum { NN_WORKSPACE_ALIGNMENT = 256 };

typedef struct nn_workspace {
  levada_device *device;
  const nn_method *method;
  void *shared;   // What the method's `share` made.
  nn_array start; // Its content lasts for one firing.
  size_t size_bytes;
  size_t users;
  struct nn_workspace *next;
} nn_workspace;

// Leave it also after a failure. Different devices may be joined from different threads.
levada_status nn_workspace_join(levada_device *device, nn_workspace **out_workspace, levada_error *error);
void nn_workspace_leave(nn_workspace *workspace);

// May move `start`, so it must come before any firing.
levada_status nn_workspace_reserve(nn_workspace *workspace, size_t size_bytes, levada_error *error);

static inline nn_array nn_array_skip(nn_array array, size_t bytes) {
  return (nn_array){(float *)((uintptr_t)array.data + bytes), {array.memory.buffer, array.memory.offset_bytes + bytes}};
}

#endif
