#include "workloads/nn/layers/workspace.h"

#include "engine/base/error.h"

#include <pthread.h>
#include <stdlib.h>

// Blocks that arrive from another rank have nothing but their device in common, so the list cannot be a network's.
static nn_workspace *workspaces;
static pthread_mutex_t workspaces_lock = PTHREAD_MUTEX_INITIALIZER;

static nn_workspace **find(const levada_device *device) {
  nn_workspace **link = &workspaces;
  while (*link && (*link)->device != device) link = &(*link)->next;
  return link;
}

levada_status nn_workspace_join(levada_device *device, nn_workspace **out_workspace, levada_error *error) {
  pthread_mutex_lock(&workspaces_lock);
  nn_workspace **link = find(device);
  if (!*link && (*link = calloc(1, sizeof **link))) (*link)->device = device;
  nn_workspace *self = *out_workspace = *link;
  pthread_mutex_unlock(&workspaces_lock);
  if (!self) return fail_memory(error, "a network's workspace");
  if (self->users++) return LEVADA_OK;
  self->method = nn_is_on_host(device) ? &nn_on_cpu : &nn_on_gpu;
  return self->method->share ? self->method->share(device, &self->shared, error) : LEVADA_OK;
}

void nn_workspace_leave(nn_workspace *workspace) {
  if (!workspace || --workspace->users) return;
  pthread_mutex_lock(&workspaces_lock);
  *find(workspace->device) = workspace->next;
  pthread_mutex_unlock(&workspaces_lock);
  if (workspace->shared) workspace->method->unshare(workspace->shared);
  levada_buffer_destroy(workspace->start.memory.buffer);
  free(workspace);
}

levada_status nn_workspace_reserve(nn_workspace *workspace, size_t size_bytes, levada_error *error) {
  if (size_bytes <= workspace->size_bytes) return LEVADA_OK;
  levada_buffer_destroy(workspace->start.memory.buffer);
  workspace->start = (nn_array){0};
  workspace->size_bytes = 0;
  levada_buffer *buffer = NULL;
  TRY(levada_buffer_create(workspace->device, size_bytes + NN_WORKSPACE_ALIGNMENT, &buffer, error));
  // The host aligns a small buffer less strictly than an accelerator does.
  size_t slack = (0 - (uintptr_t)levada_buffer_data(buffer)) % NN_WORKSPACE_ALIGNMENT;
  workspace->start = nn_array_skip(nn_array_in(buffer, 0), nn_is_on_host(workspace->device) ? slack : 0);
  workspace->size_bytes = size_bytes;
  return LEVADA_OK;
}
