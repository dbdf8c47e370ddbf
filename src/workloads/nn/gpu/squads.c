// Generates the launches of squads.cl: for each phase, one for its passes and then the optimiser step.
#include "engine/base/sizes.h"
#include "workloads/nn/gpu/phase.h"

#include <stdio.h>

enum { THREADS = 256, REGISTERS = 112, SAMPLES = 16, PITCH = 20, MASKS = 40 }; // The masks are as in squads.cl.
enum { MOST_HIDDEN = 256, MOST_THIN = 40, LEAST_WEIGHTS = 24000 };

// How the passes are laid out, and the sizes of squads.cl's arrays.
typedef struct squad_plan {
  size_t blocks;
  bool halves; // Whether twins go two at a time.
  size_t tiles, first, ends;
} squad_plan;

static const nn_network *network_of(const gpu_script *script, size_t model) {
  return &script->recipe->models[model].network;
}

// Not so a function, a draw, or a pass of plain parameters.
static bool has_products(const gpu_script *script, const nn_pass *pass) {
  return pass->kind != NN_SAMPLE && pass->kind != NN_DRAW && nn_inputs(network_of(script, pass->model)) > 0;
}

// The floats that one model's pass leaves in the fields.
static size_t results_of(const gpu_script *script, const nn_pass *pass) {
  return nn_goes_forward(pass) ? nn_outputs(network_of(script, pass->model))
                               : nn_route_of(script->recipe, pass, 0).width;
}

// A cluster must lie within one group of multiprocessors, so some stay out: an H100's 132 hold 17 clusters of 6. With
// under 4 blocks, one of a half would have more tiles than its warps can finish. 0 if the batch is too large.
static size_t cluster_blocks(const gpu_script *script) {
  for (size_t blocks = 8; blocks >= 4; blocks -= 2)
    if (4 * blocks * divide_up(script->recipe->batch_size, SAMPLES) <= 3 * script->device->units) return blocks;
  return 0;
}

// Whether this twin and the next each take half of a cluster.
static bool pairs_up(const squad_plan *plan, const nn_pass *pass, size_t twin) {
  return plan->halves && twin < pass->twins;
}

// Of each block, when so many share a pass's wide product. They come in twos.
static size_t tiles_of(const gpu_script *script, const nn_pass *pass, size_t blocks) {
  return 2 * divide_up(nn_widest_output(network_of(script, pass->model)), 16 * blocks);
}

static squad_plan plan_with(const gpu_script *script, size_t blocks, bool halves) {
  squad_plan plan = {blocks, halves, .ends = 1};
  for (const nn_pass *pass = script->recipe->passes; pass->kind != NN_END; pass++) {
    if (!has_products(script, pass)) continue;
    const nn_network *network = network_of(script, pass->model);
    size_t depth = nn_goes_forward(pass) ? nn_inputs(network) : nn_outputs(network);
    plan.tiles = size_max(plan.tiles, tiles_of(script, pass, pairs_up(&plan, pass, 0) ? blocks / 2 : blocks));
    plan.first = size_max(plan.first, MOST_HIDDEN * (round_up(depth, 4) + 1));
    plan.ends = size_max(plan.ends, results_of(script, pass));
  }
  return plan;
}

// The size of squad_shared.
static size_t shared_bytes(const gpu_script *script, const squad_plan *plan) {
  return sizeof(float) * (plan->first + plan->tiles * (8 * MOST_HIDDEN + 4 * THREADS) +
                          (8 + 2 * plan->blocks) * plan->ends * SAMPLES + script->recipe->model_count * 2 * MASKS * 4);
}

// Has no blocks if nothing fits.
static squad_plan plan_of(const gpu_script *script) {
  size_t blocks = cluster_blocks(script);
  size_t declared_bytes =
      PITCH * nn_sample_floats(script->recipe) * sizeof(float) + 128; // With mailboxes and an update.
  for (int halves = 1; halves >= 0 && blocks && declared_bytes <= script->device->shared_bytes; halves--) {
    squad_plan plan = plan_with(script, blocks, halves);
    if (declared_bytes + shared_bytes(script, &plan) <= script->device->extended_shared_bytes) return plan;
  }
  return (squad_plan){0};
}

static bool has_shape(const nn_network *network) {
  if (nn_inputs(network) == 0) return network->layer_count == 1;
  return network->layer_count == 3 && !network->tanh && !network->spread && nn_widest_output(network) <= MOST_HIDDEN &&
         size_max(nn_inputs(network), nn_outputs(network)) <= MOST_THIN;
}

// Masks last for one launch, in the blocks that had their twin. And a block may keep its share of the fields only once
// a swap has shown that the others have loaded them.
static bool suits_phase(const gpu_script *script, const nn_pass *first) {
  bool swaps = false;
  for (const nn_pass *pass = first; pass <= nn_phase_end(first); pass++) {
    if (!has_products(script, pass)) continue;
    const nn_pass *forward = nn_goes_forward(pass) ? pass : nn_forward_of(pass);
    if (forward < first || forward->twins != pass->twins) return false;
    swaps = true;
  }
  return swaps;
}

static bool suits_recipe(const gpu_script *script) {
  const nn_recipe *recipe = script->recipe;
  bool wide = false;
  for (size_t m = 0; m < recipe->model_count; m++) {
    const nn_network *network = network_of(script, m);
    if (!has_shape(network)) return false;
    wide |= network->layers[1].inputs * network->layers[1].outputs >= LEAST_WEIGHTS;
  }
  for (const nn_pass *first = recipe->passes; first->kind != NN_END; first = nn_phase_end(first) + 1)
    if (!suits_phase(script, first)) return false;
  return wide;
}

// The C side of squad_layer.
typedef struct layer {
  size_t matrix, stride, depth, columns, keep;
} layer;

static layer forward_layer(const gpu_script *script, const nn_route *route, size_t l) {
  const nn_dense *dense = &network_of(script, route->model)->layers[l];
  bool target = route->pass->kind == NN_TARGET;
  const nn_pass *back = target ? NULL : nn_backward_of(route->pass);
  size_t block = script->learner->blocks[route->model][target ? NN_TARGETS : NN_WEIGHTS];
  size_t keep = back && back->kind == NN_LEARN ? script->kept[route->model].values[l] : 0;
  return (layer){block + dense->weights, dense->stride, dense->inputs, dense->outputs, keep};
}

static layer backward_layer(const gpu_script *script, const nn_route *route, size_t l) {
  const nn_dense *dense = &network_of(script, route->model)->layers[l];
  const gpu_kept *kept = &script->kept[route->model];
  layer result = {kept->mirror + kept->layer_mirrors[l], round_up(dense->outputs, 4), dense->outputs, dense->inputs};
  if (l > 0 && route->pass->kind == NN_LEARN) result.keep = kept->deltas[l - 1];
  if (l > 0) return result;
  result.matrix += route->column * result.stride;
  result.columns = route->width;
  return result;
}

static bool uses_masks(const nn_pass *pass) {
  return !nn_goes_forward(pass) || (pass->kind == NN_FORWARD && nn_backward_of(pass));
}

typedef struct writer {
  gpu_script *script;
  const squad_plan *plan;
  gpu_phase_order order;
  size_t places[NN_MAX_PASSES * NN_MAX_MODELS]; // Of each op's pass, in that order.
  size_t count, done;
} writer;

// An op is the share of a pass of one model, or of two that take a half each.
static void declare_op(const writer *w, const nn_route *route, const nn_route *other, size_t number, size_t swap) {
  text *out = &w->script->kernels;
  bool forward = nn_goes_forward(route->pass);
  text_append(out, "  const squad_op op%zu = {", number);
  for (size_t i = 0; i < 3; i++) {
    layer (*make)(const gpu_script *, const nn_route *, size_t) = forward ? forward_layer : backward_layer;
    layer a = make(w->script, route, forward ? i : 2 - i), b = make(w->script, other, forward ? i : 2 - i);
    text_append(out, "{%s, %zu, %zu, %zu, %s}, ", gpu_either("", a.matrix, b.matrix).text, a.stride, a.depth, a.columns,
                gpu_either("", a.keep, b.keep).text);
  }
  size_t blocks = route->model == other->model ? w->plan->blocks : w->plan->blocks / 2;
  gpu_words inputs =
      forward ? gpu_either("", route->inputs, other->inputs) : gpu_either("", route->outputs, other->outputs);
  text_append(out, "%zu, %zu, %d, %d, (int)%s, %zu, %zu, %zu};\n", blocks, tiles_of(w->script, route->pass, blocks),
              !forward, uses_masks(route->pass) ? (int)route->model : -1, inputs.text,
              forward ? route->outputs : route->to, number, swap);
}

static void declare_ops(writer *w) {
  for (size_t place = 0, swaps = 0; place < w->order.count; place++) {
    const nn_pass *pass = w->order.passes[place];
    for (size_t twin = 0; has_products(w->script, pass) && twin <= pass->twins; twin++) {
      nn_route route = nn_route_of(w->script->recipe, pass, twin);
      twin += pairs_up(w->plan, pass, twin);
      nn_route other = nn_route_of(w->script->recipe, pass, twin);
      w->places[w->count] = place;
      declare_op(w, &route, &other, w->count++, swaps);
      swaps += pass->kind != NN_LEARN;
    }
  }
}

static bool is_early(const writer *w, size_t number) { return w->places[number] < w->order.early; }

static void emit_first_fetch(const writer *w) {
  text_append(&w->script->kernels, "  squad_fetch(memory, op%zu, shared, mailboxes);\n", w->done);
}

static void emit_ops(writer *w, size_t place) {
  while (w->done < w->count && w->places[w->done] == place) {
    char next[32] = "{}";
    size_t number = w->done++;
    bool last = w->done == w->count, joins = !last && is_early(w, number) && !is_early(w, w->done);
    if (!last) snprintf(next, sizeof next, "op%zu", w->done);
    text_append(&w->script->kernels, "  squad_run(memory, op%zu, %s, %d, fields, shared, mailboxes);\n", number, next,
                joins);
  }
}

static void emit_copies(gpu_script *script, const nn_pass *pass) {
  for (size_t twin = 0; twin <= pass->twins; twin++) {
    nn_route route = nn_route_of(script->recipe, pass, twin);
    layer plain = forward_layer(script, &route, 0); // It has no weights, so its biases come first.
    text_append(&script->kernels, "  squad_copy(memory + %zuUL, %zu, fields + %zu);\n", plain.matrix, plain.columns,
                PITCH * route.outputs);
  }
}

static void emit_phase(gpu_script *script, const squad_plan *plan, const nn_pass *first) {
  writer w = {script, plan, gpu_phase_order_of(script->recipe, first)};
  text *out = &script->kernels, loads = {0};
  gpu_phase_begin(script, first, THREADS, REGISTERS, &loads);
  if (!script->failed) script->launches[script->launch_count - 1].extra_shared_bytes = shared_bytes(script, plan);
  text_append(out, "  extern __shared__ squad_shared shared[];\n");
  declare_ops(&w);
  gpu_append(script, &loads); // First, or they would queue behind the weights.
  if (is_early(&w, 0)) emit_first_fetch(&w);
  gpu_phase_schedule(script, out, first);
  for (size_t place = 0; place < w.order.count; place++) {
    const nn_pass *pass = w.order.passes[place];
    if (place == w.order.early) {
      text_append(out, "  JOIN();\n");
      if (w.done == 0) emit_first_fetch(&w);
    }
    if (pass == nn_phase_step(first)) gpu_phase_keep(script, first);
    if (pass->kind == NN_SAMPLE)
      gpu_phase_sample(script, out, pass);
    else if (pass->kind == NN_DRAW)
      gpu_phase_draw(script, out, pass);
    else if (has_products(script, pass))
      emit_ops(&w, place);
    else if (nn_goes_forward(pass))
      emit_copies(script, pass);
  }
  gpu_end_kernel(script);
  gpu_emit_step(script, first);
}

bool gpu_emit_squads(gpu_script *script) {
  if (!suits_recipe(script)) return false;
  const nn_recipe *recipe = script->recipe;
  squad_plan plan = plan_of(script);
  if (plan.blocks == 0) return false;
  script->small = script->squads = true;
  script->cluster = (gpu_cluster){plan.blocks, SAMPLES, PITCH, .copies = 1};
  script->spare_units = script->device->units - plan.blocks * divide_up(recipe->batch_size, SAMPLES);
  size_t samples = gpu_phase_define(script, THREADS);
  if (recipe->precision != NN_FP32) text_append(&script->defines, "#define ROUNDS\n");
  for (size_t m = 0; m < recipe->model_count; m++) gpu_phase_reserve(script, m, samples);
  text_append(&script->defines,
              "#define STEP_RUNS %d\n#define SQUAD_TILES %zu\n#define SQUAD_FIRST %zu\n#define SQUAD_ENDS %zu\n"
              "#define SQUAD_MODELS %zu\n#define SQUAD_SHARED_BYTES %zu\n",
              GPU_MOST_RUNS, plan.tiles, plan.first, plan.ends, recipe->model_count, shared_bytes(script, &plan));
  for (const nn_pass *first = recipe->passes; first->kind != NN_END; first = nn_phase_end(first) + 1)
    emit_phase(script, &plan, first);
  return true;
}
