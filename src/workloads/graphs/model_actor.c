#include "workloads/graphs/model_actor.h"

#include "engine/base/error.h"
#include "workloads/infer/network.h"

#include <stdlib.h>

levada_status model_actor_open(const char *path, model_actor **out_model, levada_error *error) {
  model_actor *self = *out_model = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, path);
  self->type = (levada_actor_type){sizeof self->type, "model", .ports = self->ports};
  TRY(network_open(path, &self->net, error));
  size_t inputs = self->net->input_count;
  for (size_t p = 0; p < inputs || onnx_model_output(self->net->model, p - inputs); p++) {
    if (p == LEVADA_MAX_PORTS)
      return levada_fail(error, LEVADA_INVALID, "%s has over %d inputs and outputs, which is the limit in a graph",
                         path, LEVADA_MAX_PORTS);
    self->ports[p] = p < inputs ? (levada_port){onnx_model_input(self->net->model, p)->name, LEVADA_INPUT}
                                : (levada_port){onnx_model_output(self->net->model, p - inputs), LEVADA_OUTPUT};
  }
  return LEVADA_OK;
}

void model_actor_destroy(model_actor *self) {
  if (self) network_destroy(self->net);
  free(self);
}
