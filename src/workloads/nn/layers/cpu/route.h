// A route is one way to compute some float32 layers on the CPU. It is chosen by the layer's shape alone, and cuts the
// work into tiles that do not depend on the number of cores.
#ifndef LEVADA_NN_LAYERS_CPU_ROUTE_H
#define LEVADA_NN_LAYERS_CPU_ROUTE_H

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/nn/layers/cpu/kernels.h"
#include "workloads/nn/layers/method.h"

typedef struct cpu_route cpu_route;

typedef struct cpu_layer {
  const nn_layer *layer;
  const cpu_kernels *kernels;
  const cpu_route *route;
  levada_actor *team;
  const void *constants[NN_MAX_INPUTS];
  size_t scratch_floats;
  float *weights; // These two are freed with the layer.
  void *plan;
} cpu_layer;

// One run.
typedef struct cpu_call {
  const cpu_layer *self;
  const float *inputs[NN_MAX_INPUTS]; // Null for an absent one.
  float *output, *scratch;
} cpu_call;

struct cpu_route {
  const char *name;
  nn_layer_kind kind;
  bool (*takes)(const cpu_layer *self); // These two are optional.
  levada_status (*create)(cpu_layer *self, levada_error *error);
  levada_status (*run)(cpu_call *call, levada_error *error);
};

extern const cpu_route cpu_dense_convolution, cpu_depthwise, cpu_winograd_convolution, cpu_direct_convolution, cpu_pool,
    cpu_thin_product, cpu_library_product, cpu_packed_product, cpu_map, cpu_reduce, cpu_norm, cpu_concat;

// The name of the route of a state of nn_on_cpu, or "plain".
const char *cpu_route_name(const void *state);

// These set `plan` to zeros, and `weights` to room that starts a cache line.
levada_status cpu_reserve_plan(cpu_layer *self, size_t bytes, levada_error *error);
levada_status cpu_reserve_weights(cpu_layer *self, size_t floats, levada_error *error);

// For a convolution or a product.
static inline cpu_outlet cpu_outlet_of(const cpu_call *call, size_t columns) {
  return (cpu_outlet){call->output, call->inputs[2], call->inputs[3], columns, call->self->layer->curve};
}

// Some processors take three times as long to divide 64 bits, which a small tile would feel.
static inline size_t cpu_divide(size_t a, size_t b) { return (a | b) > UINT32_MAX ? a / b : (uint32_t)a / (uint32_t)b; }

// Items cut into parts that differ by at most one.
typedef struct cpu_cut {
  size_t items, parts;
} cpu_cut;

static inline cpu_cut cpu_cut_by(size_t items, size_t most) { return (cpu_cut){items, divide_up(items, most)}; }
static inline size_t cpu_cut_start(cpu_cut cut, size_t part) { return cpu_divide(part * cut.items, cut.parts); }

// A tile of a layer that mostly moves memory goes through about so many floats.
enum { CPU_TILE_FLOATS = 16384 };

static inline cpu_cut cpu_cut_floats(size_t items, size_t item_floats) {
  return cpu_cut_by(items, divide_up(CPU_TILE_FLOATS, item_floats));
}

#endif
