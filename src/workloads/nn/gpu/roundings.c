#include "workloads/nn/gpu/roundings.h"

#include <assert.h>

// Adds to the next kernel the rounding of `rows` rows, and returns where they go. Reserves `*place` if it is 0.
static matrix add_rounding(roundings *self, matrix from, size_t rows, size_t *place) {
  matrix to = packed_matrix(*place, from.width, true);
  if (!to.start) to.start = *place = nn_learner_reserve(self->script->learner, rows * row_floats(to));
  text_append(&self->calls,
              "  {\n    const layers_matrix from = {%zuUL, %zu, %zu, 0}, to = {%zuUL, %zu, %zu, 1};\n"
              "    layers_round(memory, %zu, %zu, from, to);\n  }\n",
              from.start, from.stride, from.width, to.start, to.stride, to.width, self->blocks, rows);
  self->blocks += divide_up(rows * to.stride / 8, THREADS);
  return to;
}

void roundings_emit(roundings *self) {
  if (self->blocks == 0) return;
  gpu_begin_kernel(self->script, self->blocks, THREADS);
  gpu_append(self->script, &self->calls);
  self->blocks = 0;
  gpu_end_kernel(self->script);
}

matrix roundings_emit_field(roundings *self, matrix field, size_t *place) {
  matrix rounded = add_rounding(self, field, self->script->recipe->batch_size, place);
  roundings_emit(self);
  return rounded;
}

rounded_copy *roundings_copy_of(roundings *self, const nn_route *route, size_t layer) {
  model_copies *copies = &self->copies[route->model];
  return block_of(route) == NN_TARGETS ? &copies->targets[layer] : &copies->weights[layer];
}

matrix roundings_matrix(const roundings *self, const rounded_copy *own, size_t width) {
  assert(own->phase == self->phase);
  (void)self;
  return packed_matrix(own->weights, width, true);
}

// Copies the parameters that this route's products read, unless the phase has them.
static void add_copies(roundings *self, const nn_route *route) {
  const nn_network *network = gpu_network_of(self->script, route);
  if (!stores_bf16(self->script, network)) return;
  for (size_t l = 0; l < network->layer_count; l++) {
    rounded_copy *own = roundings_copy_of(self, route, l);
    bool multiplies = !contracts(network, l) && (nn_goes_forward(route->pass) ? !expands(network, l) : l > 0);
    if (!multiplies || own->phase == self->phase) continue;
    own->phase = self->phase;
    size_t outputs = network->layers[l].outputs;
    add_rounding(self, weights_of(self->script, route, l, block_of(route)), outputs, &own->weights);
    if (l + 1 < network->layer_count)
      add_rounding(self, packed_matrix(biases_of(self->script, route, l, block_of(route)), outputs, false), 1,
                   &own->biases);
  }
  rounded_copy *mirror = &self->copies[route->model].mirror;
  if (route->pass->kind != NN_BACKWARD || route->width <= THIN_OUTPUTS || mirror->phase == self->phase) return;
  mirror->phase = self->phase;
  add_rounding(self, mirror_of(self->script, route, 0), nn_inputs(network), &mirror->weights);
}

void roundings_start_phase(roundings *self, const nn_pass *first) {
  self->phase = first;
  for (const nn_pass *pass = first; pass <= nn_phase_end(first); pass++) {
    if (pass->kind == NN_SAMPLE || pass->kind == NN_DRAW) continue;
    for (size_t twin = 0; twin <= pass->twins; twin++) {
      nn_route route = nn_route_of(self->script->recipe, pass, twin);
      add_copies(self, &route);
    }
  }
}
