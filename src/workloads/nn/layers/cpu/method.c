#include "workloads/nn/layers/method.h"

#include "engine/base/error.h"

#include <stdlib.h>

typedef struct cpu_layer {
  const nn_layer *layer;
  const void *constants[NN_MAX_INPUTS];
} cpu_layer;

static bool takes(const nn_layer *layer) { return layer != NULL; }

static levada_status create(const nn_layer *layer, const void *const *constants, const nn_site *site, void **out_state,
                            size_t *out_scratch_bytes, levada_error *error) {
  (void)site;
  cpu_layer *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a layer");
  self->layer = layer;
  for (size_t i = 0; i < layer->input_count; i++) self->constants[i] = constants[i];
  *out_scratch_bytes = 0;
  return LEVADA_OK;
}

static levada_status run(void *state, const nn_operands *operands, levada_error *error) {
  const cpu_layer *self = state;
  const void *inputs[NN_MAX_INPUTS];
  for (size_t i = 0; i < NN_MAX_INPUTS; i++)
    inputs[i] = self->constants[i] ? self->constants[i] : operands->inputs[i].data;
  return nn_layer_compute(self->layer, inputs, operands->output.data, error);
}

const nn_method nn_on_cpu = {.takes = takes, .create = create, .destroy = free, .run = run};
