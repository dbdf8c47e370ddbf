// Generates the launches of step.cl.
#include "engine/base/sizes.h"
#include "workloads/nn/gpu/script.h"
#include "workloads/nn/gpu/spread.h"

#include <inttypes.h>

enum { THREADS = 256 }; // As in step.cl.

// A thread's registers. A block fits beside one of a squad, and from LONE on a free multiprocessor takes at most two.
enum { PLAIN = 80, LONE = 96, TALL = 128, TALLEST = 144, AFTER_CLIPPING = 64 };

static size_t layer_tiles(const nn_dense *layer, size_t runs) {
  return divide_up(layer->outputs, 16 * runs) * size_max(divide_up(layer->inputs, 32), 1);
}

static size_t count_tiles(const gpu_script *script, const nn_step *step, size_t runs) {
  size_t tiles = 0;
  for (const nn_route *route = step->routes; route < step->routes + step->count; route++)
    for (size_t l = 0; l < gpu_network_of(script, route)->layer_count; l++)
      tiles += layer_tiles(&gpu_network_of(script, route)->layers[l], runs);
  return tiles;
}

// Tiles grow until all of them can start while their phase runs. The two launches of a clipped step share that room.
static size_t choose_runs(const gpu_script *script, const nn_step *step, bool clips) {
  size_t room = script->device->units + (clips ? 0 : script->spare_units), runs = 1;
  while (script->squads && runs < GPU_MOST_RUNS && count_tiles(script, step, runs) >= room) runs++;
  return runs;
}

static void declare_model(gpu_script *script, size_t m) {
  const size_t *blocks = script->learner->blocks[m];
  text_append(&script->kernels,
              "  const step_model model%zu = {%zuUL, %zuUL, %zuUL, %zuUL, %zuUL, %zuUL, %zuUL, %zu, %d, "
              "constants.tau[%zu]};\n",
              m, blocks[NN_WEIGHTS], blocks[NN_TARGETS], blocks[NN_MEANS], blocks[NN_SQUARES], blocks[NN_GRADIENTS],
              script->kept[m].mirror, script->kept[m].target_mirror, m, script->recipe->models[m].tau > 0, m);
}

// Gives layer `l` to the blocks from `tile` on, and returns the tile after its last.
static size_t emit_layer(gpu_script *script, const nn_route *route, size_t l, size_t tile, size_t runs) {
  const gpu_kept *kept = &script->kept[route->model];
  const nn_dense *layer = &gpu_network_of(script, route)->layers[l];
  bool last = l + 1 == gpu_network_of(script, route)->layer_count;
  size_t x = l == 0 ? script->fields + script->cluster.samples * route->inputs : kept->values[l - 1];
  size_t deltas = last ? script->fields + script->cluster.samples * route->outputs : kept->deltas[l];
  size_t sample = nn_sample_floats(script->recipe);
  text_append(
      &script->kernels, "  const step_layer layer%zu = {%zu, %zu, %zu, %zu, %zuU, %zuU, %zuU, %zuU, %zuU, %zu, %zu};\n",
      tile, tile, layer->inputs, layer->outputs, layer->stride, layer->weights, layer->biases, kept->layer_mirrors[l],
      script->small ? x : 0, script->small ? deltas : 0, script->cluster.copies * (l == 0 ? sample : layer->inputs),
      script->cluster.copies * (last ? sample : layer->outputs));
  text_append(&script->kernels, "  if (tile >= %zu) model = model%zu, layer = layer%zu;\n", tile, route->model, tile);
  return tile + layer_tiles(layer, runs);
}

// Declares the `model`, `layer` and `self` of `tile`.
static void emit_locate(gpu_script *script, const nn_step *step, size_t runs) {
  text_append(&script->kernels, "  step_model model;\n  step_layer layer;\n");
  size_t tile = 0;
  for (const nn_route *route = step->routes; route < step->routes + step->count; route++) {
    declare_model(script, route->model);
    for (size_t l = 1; l < gpu_network_of(script, route)->layer_count; l++)
      tile = emit_layer(script, route, l, tile, runs);
  }
  // First layers' tiles, which are mostly thin, come last: the last blocks are those that share a multiprocessor.
  for (size_t i = 0; i < step->count; i++) tile = emit_layer(script, &step->routes[i], 0, tile, runs);
  text_append(&script->kernels, "  step_thread self;\n  step_locate(layer, tile, %zu, &self);\n", runs);
  text_append(&script->kernels, "  SETTLE(\"+r\", layer.x); SETTLE(\"+r\", layer.deltas); SETTLE(\"+r\", "
                                "layer.x_pitch); SETTLE(\"+r\", layer.deltas_pitch);\n");
}

// A target that is not due to move does so by a share of 0.
static void emit_moves(gpu_script *script, const nn_step *step) {
  for (const nn_route *route = step->routes; route < step->routes + step->count; route++) {
    const nn_model *model = &script->recipe->models[route->model];
    if (model->move_period > 1)
      text_append(&script->kernels,
                  "  if (model.number == %zu && STATUS->current.%s %% %" PRIu64 "UL != 0) model.tau = 0.0f;\n",
                  route->model, model->moves_by_turn ? "turn" : "number", model->move_period);
  }
}

static void begin_kernel(gpu_script *script, size_t blocks, size_t registers, bool computes_gradient) {
  gpu_begin_early_kernel(script, blocks, THREADS, registers, "");
  text_append(&script->kernels, "  LEVADA_SHARED float sums[STEP_THREADS + 32];\n");
  if (computes_gradient) text_append(&script->kernels, "  LEVADA_SHARED float shared[GRADIENT_SHARED];\n");
}

// One more tile, which is empty, adds up the phase's losses and counts the update, off the critical path.
static void emit_bookkeeping(gpu_script *script, const nn_pass *first, size_t tile) {
  text *out = &script->kernels;
  text_append(out, "  if (tile == %zu && LEVADA_THREAD < NN_LOSS_LANES) {\n", tile);
  for (const nn_pass *pass = first; pass->kind != NN_LEARN; pass++)
    if (pass->kind == NN_SAMPLE && pass->loss != NN_NO_LOSS)
      text_append(out, "    step_add_loss(memory, %zuUL, %d, %" PRIu64 "UL);\n", script->losses[pass->loss], pass->loss,
                  script->period);
  if (first == script->recipe->passes)
    text_append(out, "    if (LEVADA_THREAD == 0) STATUS->opened = STATUS->current.number;\n");
  // A last phase that is not due ends before it gets here, so then the phases before it count too.
  bool counts = true;
  for (const nn_pass *later = nn_phase_end(first) + 1; later->kind != NN_END; later++)
    counts &= nn_phase_period(later) > 1;
  if (counts) text_append(out, "    if (LEVADA_THREAD == 0) STATUS->updates = STATUS->current.number;\n");
  text_append(out, "  }\n");
}

static const char compute[] = "  gradient_sums found;\n  gradient_compute(memory, layer, &self, &found, shared);\n",
                  finish[] = "  gradient_finish(&found, &self, shared);\n",
                  load[] = "  step_load_gradient(memory, model, &self);\n",
                  load_state[] = "  step_load_state(memory, model, &self);\n";

// Clipping needs the whole gradient's norm before any weight moves, which costs a launch. Returns where it leaves each
// tile's share.
static size_t emit_squares(gpu_script *script, const nn_step *step, size_t runs) {
  text *out = &script->kernels;
  size_t tiles = count_tiles(script, step, runs), squares = nn_learner_reserve(script->learner, tiles);
  begin_kernel(script, tiles, runs > 1 ? TALLEST : PLAIN, script->small);
  text_append(out, "  int tile = LEVADA_BLOCK;\n");
  emit_locate(script, step, runs);
  text_append(out, "  JOIN();\n%s", script->small ? compute : load);
  if (script->small) text_append(out, "%s  step_store_gradient(memory, model, &self);\n", finish);
  text_append(out, "  step_store_squares(memory + %zuUL, &self, sums);\n", squares);
  gpu_end_kernel(script);
  return squares;
}

static size_t step_registers(const gpu_script *script, size_t runs, bool computes) {
  if (!script->squads) return PLAIN;
  static const size_t by_runs[GPU_MOST_RUNS] = {LONE, TALL, TALLEST};
  return computes ? by_runs[runs - 1] : AFTER_CLIPPING;
}

void gpu_emit_step(gpu_script *script, const nn_pass *first) {
  nn_step step = nn_step_of(script->recipe, first);
  text *out = &script->kernels;
  size_t leader = step.routes[0].model, units = script->device->units;
  bool clips = script->recipe->models[leader].clips, computes = script->small && !clips;
  size_t runs = choose_runs(script, &step, clips), tiles = count_tiles(script, &step, runs);
  if (script->small && gpu_spreads(script, leader)) gpu_spread_step(script, step.routes);
  nn_learner_reserve(script->learner, 2 * 16 * runs * script->cluster.samples); // Tiles read past their layer's edge.
  size_t squares = clips ? emit_squares(script, &step, runs) : 0;
  // A few blocks too many would keep some of the next phase's from starting, so the first ones take two tiles each.
  bool doubles = script->crowded && computes && tiles >= units && tiles < units + units / 2;
  begin_kernel(script, doubles ? units : tiles + 1, doubles ? LONE : step_registers(script, runs, computes), computes);
  // Beside a squad there is no more shared memory, and a taller tile has no registers for its state until late.
  bool reuses = script->squads && computes, late = runs > 1 && computes;
  text_append(out, reuses ? "  float *turned = shared;\n" : "  LEVADA_SHARED float turned[STEP_TURNED];\n");
  // The launch before has joined, so the next phase may already begin with what neither of the two touches.
  if (clips) text_append(out, "  START_NEXT();\n");
  if (doubles)
    text_append(out, "#pragma unroll 1\n  for (int tile = LEVADA_BLOCK; tile <= %zu; tile += %zu) {\n", tiles, units);
  else
    text_append(out, "  {\n  int tile = LEVADA_BLOCK;\n");
  emit_locate(script, &step, runs);
  text_append(out, "%s  JOIN();\n", late ? "" : load_state);
  emit_bookkeeping(script, first, tiles);
  text_append(out, "%s%s", computes ? compute : load, late ? load_state : "");
  text_append(out, "  step_load_status(memory, constants.schedule, %" PRIu64 "UL, &self);\n", step.period);
  emit_moves(script, &step);
  text_append(out, "%s%s  float scale = 1.0f;\n", computes ? finish : "", reuses ? "  LEVADA_BARRIER();\n" : "");
  if (clips)
    text_append(out, "  scale = step_clip_scale(step_list_sum(memory + %zuUL, %zu, sums), constants.max_norm[%zu]);\n",
                squares, tiles, leader);
  text_append(out, "  step_apply(memory, model, &self, scale);\n");
  text_append(out, "  step_mirror(memory, model, layer, &self, turned);\n  }\n");
  gpu_end_kernel(script);
}

void gpu_emit_follow(gpu_script *script) {
  text *out = &script->kernels;
  gpu_begin_kernel(script, 2 * script->device->units, 256);
  text_append(out, "  float share = nn_follow_share(constants.schedule, HEADER);\n");
  text_append(out, "  if (share == 0.0f || STATUS->failure != 0) return;\n");
  for (size_t m = 0; m < script->recipe->model_count; m++) {
    const size_t *blocks = script->learner->blocks[m];
    const gpu_kept *kept = &script->kept[m];
    const char *const format = "  step_follow(memory + %zuUL, memory + %zuUL, %zuUL, share);\n";
    text_append(out, format, blocks[NN_TARGETS], blocks[NN_WEIGHTS], script->recipe->models[m].network.floats);
    if (kept->target_mirror) text_append(out, format, kept->target_mirror, kept->mirror, kept->mirror_floats);
  }
  gpu_end_kernel(script);
}

void gpu_emit_mirrors(gpu_script *script) {
  gpu_begin_kernel(script, script->device->units, 256);
  if (gpu_spreads(script, 0)) gpu_spread_refresh(script);
  for (size_t m = 0; m < script->recipe->model_count; m++) {
    const nn_network *network = &script->recipe->models[m].network;
    const gpu_kept *kept = &script->kept[m];
    for (size_t i = 0; i < 2 * network->layer_count; i += kept->target_mirror ? 1 : 2) {
      const nn_dense *layer = &network->layers[i / 2];
      text_append(&script->kernels, "  transpose(memory + %zuUL, %zu, %zu, %zu, memory + %zuUL, %zu);\n",
                  script->learner->blocks[m][i % 2 ? NN_TARGETS : NN_WEIGHTS] + layer->weights, layer->stride,
                  layer->outputs, layer->inputs,
                  (i % 2 ? kept->target_mirror : kept->mirror) + kept->layer_mirrors[i / 2],
                  round_up(layer->outputs, 4));
    }
  }
  gpu_end_kernel(script);
}
