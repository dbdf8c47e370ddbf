// nn_on_cpu: gives a layer to the first route that takes it, and the rest to nn_layer_compute.
#include "engine/device/cpu/cpu.h"
#include "workloads/nn/layers/cpu/route.h"

#include <stdlib.h>
#include <sys/mman.h>

static const cpu_route *const routes[] = {
    &cpu_dense_convolution,
    &cpu_depthwise,
    &cpu_winograd_convolution,
    &cpu_direct_convolution,
    &cpu_pool,
    &cpu_thin_product,
    &cpu_library_product,
    &cpu_packed_product,
    &cpu_map,
    &cpu_reduce,
    &cpu_norm,
    &cpu_concat,
};

levada_status cpu_reserve_plan(cpu_layer *self, size_t bytes, levada_error *error) {
  self->plan = calloc(1, bytes);
  return self->plan ? LEVADA_OK : fail_memory(error, "a layer");
}

// Huge pages are quicker to fill, and spare a walk of the page tables for every 4 KiB that a run streams.
levada_status cpu_reserve_weights(cpu_layer *self, size_t floats, levada_error *error) {
  const size_t huge = (size_t)2 << 20, bytes = floats * sizeof(float);
  void *room = NULL;
  if (posix_memalign(&room, bytes < huge ? 64 : huge, bytes) != 0) return fail_memory(error, "a layer's weights");
  if (bytes >= huge) madvise(room, bytes / huge * huge, MADV_HUGEPAGE);
  self->weights = room;
  return LEVADA_OK;
}

const char *cpu_route_name(const void *state) {
  const cpu_layer *self = state;
  return self->route ? self->route->name : "plain";
}

static const cpu_kernels *kernels_of(cpu_isa isa) {
#if defined(__x86_64__)
  if (isa == ISA_AVX2) return &cpu_kernels_avx2;
  if (isa == ISA_AVX512) return &cpu_kernels_avx512;
#elif defined(__aarch64__)
  if (isa == ISA_NEON) return &cpu_kernels_neon;
#endif
  (void)isa;
  return &cpu_kernels_plain;
}

static const cpu_route *route_of(const cpu_layer *self) {
  if (self->layer->type != LEVADA_F32 || self->layer->output_type != LEVADA_F32) return NULL;
  for (size_t i = 0; i < COUNT_OF(routes); i++)
    if (routes[i]->kind == self->layer->kind && (!routes[i]->takes || routes[i]->takes(self))) return routes[i];
  return NULL;
}

static bool takes(const nn_layer *layer) {
  (void)layer;
  return true;
}

static levada_status create(const nn_layer *layer, const void *const *constants, const nn_site *site, void **out_state,
                            size_t *out_scratch_bytes, levada_error *error) {
  cpu_layer *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a layer");
  cpu_isa isa = ISA_SCALAR;
  TRY(cpu_isa_choose(&isa, error));
  *self = (cpu_layer){.layer = layer, .kernels = kernels_of(isa), .team = site->team};
  for (size_t i = 0; i < layer->input_count; i++) self->constants[i] = constants[i];
  self->route = route_of(self);
  if (self->route && self->route->create) TRY(self->route->create(self, error));
  *out_scratch_bytes = self->scratch_floats * sizeof(float);
  return LEVADA_OK;
}

static void destroy(void *state) {
  cpu_layer *self = state;
  if (!self) return;
  free(self->weights);
  free(self->plan);
  free(self);
}

static levada_status run(void *state, const nn_operands *operands, levada_error *error) {
  const cpu_layer *self = state;
  const nn_layer *layer = self->layer;
  const void *inputs[NN_MAX_INPUTS] = {0};
  for (size_t i = 0; i < layer->input_count; i++)
    inputs[i] = self->constants[i] ? self->constants[i] : operands->inputs[i].data;
  if (!self->route) return nn_layer_compute(layer, inputs, operands->output.data, error);
  cpu_call call = {.self = self, .output = operands->output.data, .scratch = operands->scratch.data};
  for (size_t i = 0; i < layer->input_count; i++) call.inputs[i] = inputs[i];
  return self->route->run(&call, error);
}

const nn_method nn_on_cpu = {.takes = takes, .create = create, .destroy = destroy, .run = run};
