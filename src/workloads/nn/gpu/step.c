// Generates the launches of step.cl.
#include "engine/base/sizes.h"
#include "workloads/nn/gpu/script.h"

enum { STEP_ROWS = 16, STEP_REGISTERS = 80 }; // The rows are as in step.cl.

static size_t layer_tiles(const nn_layer *layer) {
  return divide_up(layer->outputs, STEP_ROWS) * divide_up(layer->inputs, 32);
}

static size_t model_tiles(const gpu_script *script, size_t model) {
  const nn_network *network = &script->recipe->models[model].network;
  size_t tiles = 0;
  for (size_t l = 0; l < network->layer_count; l++) tiles += layer_tiles(&network->layers[l]);
  return tiles;
}

// Declares `model`, and the `layer` and `self` of this block.
static void emit_locate(gpu_script *script, const nn_pass *learn) {
  const nn_recipe *recipe = script->recipe;
  const nn_model *model = &recipe->models[learn->model];
  const size_t *blocks = script->learner->blocks[learn->model];
  const gpu_kept *kept = &script->kept[learn->model];
  text *out = &script->kernels;
  text_append(out, "  const step_model model = {%zuUL, %zuUL, %zuUL, %zuUL, %zuUL, %zuUL, %zuUL, %zu, %d};\n",
              blocks[NN_WEIGHTS], blocks[NN_TARGETS], blocks[NN_MEANS], blocks[NN_SQUARES], blocks[NN_GRADIENTS],
              kept->mirror, kept->target_mirror, learn->model, model->tau > 0);
  text_append(out, "  step_layer layer;\n");
  size_t inputs = script->fields + 4 * nn_field_start(recipe, nn_forward_of(learn)->from);
  size_t outputs = script->fields + 4 * nn_field_start(recipe, learn->from);
  // The first layer's tiles, which are mostly thin, come last: the last blocks are those that share a multiprocessor.
  for (size_t i = 1, tile = 0; i <= model->network.layer_count; i++) {
    size_t l = i % model->network.layer_count;
    const nn_layer *layer = &model->network.layers[l];
    bool last = l + 1 == model->network.layer_count;
    size_t x = l == 0 ? inputs : kept->values[l - 1], deltas = last ? outputs : kept->deltas[l];
    text_append(out, "  const step_layer layer%zu = {%zu, %zu, %zu, %zu, %zuU, %zuU, %zuU, %zuU, %zuU, %zu, %zu};\n", l,
                tile, layer->inputs, layer->outputs, layer->stride, layer->weights, layer->biases,
                kept->layer_mirrors[l], script->small ? x : 0, script->small ? deltas : 0,
                script->copies * (l == 0 ? nn_sample_floats(recipe) : layer->inputs),
                script->copies * (last ? nn_sample_floats(recipe) : layer->outputs));
    text_append(out, "  if (LEVADA_BLOCK >= %zu) layer = layer%zu;\n", tile, l);
    tile += layer_tiles(layer);
  }
  text_append(out, "  step_thread self;\n  step_locate(layer, &self);\n");
}

static void begin_kernel(gpu_script *script, size_t blocks, bool computes_gradient) {
  gpu_begin_early_kernel(script, blocks, 16 * (size_t)STEP_ROWS, STEP_REGISTERS, "");
  text_append(&script->kernels, "  LEVADA_SHARED float sums[STEP_THREADS + 32];\n");
  if (computes_gradient) text_append(&script->kernels, "  LEVADA_SHARED float shared[GRADIENT_SHARED];\n");
}

static void emit_gradient(gpu_script *script, bool computes) {
  text_append(&script->kernels, computes ? "  gradient_compute(memory, layer, &self, shared);\n"
                                         : "  step_load_gradient(memory, model, &self);\n");
}

// One more block, whose tile is empty, adds up the phase's losses and counts the update, off the critical path.
static void emit_bookkeeping(gpu_script *script, const nn_pass *first, size_t block) {
  text *out = &script->kernels;
  text_append(out, "  if (LEVADA_BLOCK == %zu && LEVADA_THREAD < NN_LOSS_LANES) {\n", block);
  const nn_pass *pass = first;
  for (; pass->kind != NN_LEARN; pass++)
    if (pass->kind == NN_SAMPLE && pass->loss != NN_NO_LOSS)
      text_append(out, "    step_add_loss(memory, %zuUL, %d);\n", script->losses[pass->loss], pass->loss);
  if (pass[1].kind == NN_END)
    text_append(out, "    if (LEVADA_THREAD == 0) STATUS->updates = STATUS->current.number;\n");
  text_append(out, "  }\n");
}

// Clipping needs the whole gradient's norm before any weight moves, which costs a second launch.
void gpu_emit_step(gpu_script *script, const nn_pass *first) {
  const nn_pass *learn = nn_phase_end(first);
  text *out = &script->kernels;
  bool clips = script->recipe->models[learn->model].clips, computes = script->small;
  size_t tiles = model_tiles(script, learn->model), squares = clips ? nn_learner_reserve(script->learner, tiles) : 0;
  if (clips) {
    begin_kernel(script, tiles, computes);
    emit_locate(script, learn);
    text_append(out, "  JOIN();\n");
    emit_gradient(script, computes);
    if (computes) text_append(out, "  step_store_gradient(memory, model, &self);\n");
    text_append(out, "  step_store_squares(memory + %zuUL, &self, sums);\n", squares);
    gpu_end_kernel(script);
    computes = false;
  }
  begin_kernel(script, tiles + 1, computes);
  text_append(out, "  LEVADA_SHARED float turned[STEP_TURNED];\n");
  // The launch before has joined, so the next phase may already begin with what neither of the two touches.
  if (clips) text_append(out, "  START_NEXT();\n");
  emit_locate(script, learn);
  text_append(out, "  step_load_state(memory, model, &self);\n  JOIN();\n");
  emit_bookkeeping(script, first, tiles);
  text_append(out, "  step_load_status(memory, &self);\n");
  emit_gradient(script, computes);
  text_append(out, "  float scale = 1.0f;\n");
  if (clips)
    text_append(out, "  scale = step_clip_scale(step_list_sum(memory + %zuUL, %zu, sums), constants.max_norm[%zu]);\n",
                squares, tiles, learn->model);
  text_append(out, "  step_apply(memory, model, &self, scale, constants.tau[%zu]);\n", learn->model);
  text_append(out, "  step_mirror(memory, model, layer, &self, turned);\n");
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
  for (size_t m = 0; m < script->recipe->model_count; m++) {
    const nn_network *network = &script->recipe->models[m].network;
    const gpu_kept *kept = &script->kept[m];
    for (size_t i = 0; i < 2 * network->layer_count; i += kept->target_mirror ? 1 : 2) {
      const nn_layer *layer = &network->layers[i / 2];
      text_append(&script->kernels, "  transpose(memory + %zuUL, %zu, %zu, %zu, memory + %zuUL, %zu);\n",
                  script->learner->blocks[m][i % 2 ? NN_TARGETS : NN_WEIGHTS] + layer->weights, layer->stride,
                  layer->outputs, layer->inputs,
                  (i % 2 ? kept->target_mirror : kept->mirror) + kept->layer_mirrors[i / 2],
                  round_up(layer->outputs, 4));
    }
  }
  gpu_end_kernel(script);
}
