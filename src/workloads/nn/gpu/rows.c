// Generates the launches of rows.cl: for each phase, one for its passes and then the optimiser step.
#include "engine/base/sizes.h"
#include "workloads/nn/gpu/script.h"

#include <stdio.h>
#include <stdlib.h>
#define TUNE(name, fallback) (getenv(name) ? (size_t)atol(getenv(name)) : (size_t)(fallback))

// Every block reads all the weights. Past this many weights times samples, layer-by-layer products are faster.
#define MOST_WORK TUNE("T_WORK", 100000000)
enum { MOST_WEIGHTS = 600000, MOST_SPLITS = 32 };

static size_t widest_hidden(const nn_recipe *recipe) {
  size_t widest = 0;
  for (size_t m = 0; m < recipe->model_count; m++)
    widest = size_max(widest, nn_widest_output(&recipe->models[m].network));
  return widest;
}

// No product has more columns.
static size_t most_columns(const nn_recipe *recipe) {
  size_t most = widest_hidden(recipe);
  for (const nn_pass *pass = recipe->passes; pass->kind != NN_END; pass++)
    if (pass->kind == NN_BACKWARD) most = size_max(most, nn_field_width(recipe, pass->to) + 3);
  return most;
}

static size_t partial_floats(size_t threads) { return 16 * (threads + 2 * (size_t)MOST_SPLITS); }

size_t gpu_rows_threads(const nn_recipe *recipe, const device_info *device) {
  for (size_t m = 0; m < recipe->model_count; m++) {
    size_t weights = recipe->models[m].network.floats;
    if (weights > MOST_WEIGHTS || weights * recipe->batch_size > MOST_WORK) return 0;
  }
  size_t most = widest_hidden(recipe) > 128 ? TUNE("T_THREADS", 512) : 256;
  for (size_t threads = size_min(most, device->block_threads) / 256 * 256; threads >= 256; threads /= 2) {
    size_t floats = partial_floats(threads) + 4 * (widest_hidden(recipe) + nn_sample_floats(recipe));
    if (floats * sizeof(float) <= device->shared_bytes && most_columns(recipe) <= 4 * threads) return threads;
  }
  return 0;
}

// The C side of rows_op, with the names of its input and output in shared memory.
typedef struct product {
  size_t matrix, stride, depth, columns, skip;
  bool backward;
  const char *activation;
  size_t extra, keep;
  char x[32], y[32];
} product;

// Emits products one behind, so that each one's first loads go out before the one before it finishes.
typedef struct writer {
  gpu_script *script;
  size_t threads, count;
  text waiting; // What follows the next product's loads.
} writer;

static void flush(writer *w) {
  if (w->waiting.data) text_append(&w->script->kernels, "%s", w->waiting.data);
  w->script->failed |= w->waiting.failed;
  text_deinit(&w->waiting);
}

static void emit_product(writer *w, const product *p) {
  text *out = &w->script->kernels;
  size_t n = w->count++;
  size_t splits = size_min(size_min(w->threads / divide_up(p->columns, 4), MOST_SPLITS), divide_up(p->depth, 4));
  text_append(out, "  const rows_op op%zu = {%zuUL, %zu, %zu, %zu, %zu, %zu, %d, %s, %zuUL, %zuUL};\n", n, p->matrix,
              p->stride, p->depth, p->columns, splits, p->skip, p->backward, p->activation, p->extra, p->keep);
  text_append(out, "  rows_ahead ahead%zu;\n  rows_fetch(memory, op%zu, &ahead%zu);\n", n, n, n);
  flush(w);
  text_append(out, "  rows_multiply(memory, op%zu, &ahead%zu, %s, partial);\n", n, n, p->x);
  text_append(&w->waiting, "  rows_finish(memory, op%zu, &ahead%zu, partial, %s);\n", n, n, p->y);
}

static void name_field(char name[32], const nn_recipe *recipe, int field) {
  snprintf(name, 32, "fields + %zu", 4 * nn_field_start(recipe, field));
}

static void emit_forward(writer *w, const nn_pass *pass) {
  const gpu_script *script = w->script;
  const nn_network *network = &script->recipe->models[pass->model].network;
  const gpu_kept *kept = &script->kept[pass->model];
  bool target = pass->kind == NN_TARGET, keeps = !target && nn_backward_of(pass);
  for (size_t l = 0; l < network->layer_count; l++) {
    const nn_layer *layer = &network->layers[l];
    product p = {.matrix = (target ? kept->target_mirror : kept->mirror) + kept->layer_mirrors[l],
                 .stride = round_up(layer->outputs, 4),
                 .depth = layer->inputs,
                 .columns = layer->outputs,
                 .activation = gpu_activation_name(network, l),
                 .extra = script->learner->blocks[pass->model][target ? NN_TARGETS : NN_WEIGHTS] + layer->biases,
                 .keep = keeps ? kept->values[l] : 0,
                 .x = "hidden",
                 .y = "hidden"};
    if (l == 0) name_field(p.x, script->recipe, pass->from);
    if (l + 1 == network->layer_count) name_field(p.y, script->recipe, pass->to);
    emit_product(w, &p);
  }
}

static void emit_backward(writer *w, const nn_pass *pass) {
  const gpu_script *script = w->script;
  const nn_recipe *recipe = script->recipe;
  const nn_network *network = &recipe->models[pass->model].network;
  const gpu_kept *kept = &script->kept[pass->model];
  for (size_t l = network->layer_count; l-- > (pass->kind == NN_LEARN ? 1 : 0);) {
    const nn_layer *layer = &network->layers[l];
    product p = {.matrix = script->learner->blocks[pass->model][NN_WEIGHTS] + layer->weights,
                 .stride = layer->stride,
                 .depth = layer->outputs,
                 .backward = true,
                 .activation = "NN_LINEAR",
                 .x = "hidden",
                 .y = "hidden"};
    if (l + 1 == network->layer_count) name_field(p.x, recipe, pass->from);
    if (l > 0) {
      p.columns = layer->inputs;
      p.activation = gpu_activation_name(network, l - 1);
      p.extra = kept->values[l - 1];
      p.keep = pass->kind == NN_LEARN ? kept->deltas[l - 1] : 0;
    } else {
      size_t column = nn_field_start(recipe, pass->input) - nn_field_start(recipe, nn_forward_of(pass)->from);
      p.skip = column % 4;
      p.matrix += column - p.skip;
      p.columns = p.skip + nn_field_width(recipe, pass->to);
      name_field(p.y, recipe, pass->to);
    }
    emit_product(w, &p);
  }
}

static void emit_sample(writer *w, const nn_pass *pass) {
  text_append(&w->waiting, "  if (LEVADA_THREAD < 4 && index < BATCH_SIZE)\n");
  gpu_emit_call(w->script, &w->waiting, pass);
  text_append(&w->waiting, "  LEVADA_BARRIER();\n");
}

static void emit_phase(gpu_script *script, const nn_pass *first, size_t threads) {
  text *out = &script->kernels;
  bool opens = first == script->recipe->passes;
  size_t groups = divide_up(script->recipe->batch_size, 4);
  writer w = {script, threads};
  gpu_begin_kernel(script, groups, threads);
  text_append(out, "  LEVADA_SHARED float fields[4 * SAMPLE_FLOATS];\n  LEVADA_SHARED float hidden[%zu];\n",
              4 * widest_hidden(script->recipe));
  text_append(out, "  LEVADA_SHARED float partial[%zu];\n", partial_floats(threads));
  if (opens) {
    text_append(out, "  if (LEVADA_BLOCK == 0 && LEVADA_THREAD == ROWS_THREADS - 1)\n"
 "    nn_begin_update(STATUS, constants.schedule, HEADER.clock);\n");
    text_append(&w.waiting, "  rows_load_batch(batch, fields);\n");
  } else {
    text_append(&w.waiting, "  rows_load_fields(memory + %zuUL, fields);\n", script->fields);
  }
  text_append(out, "  int index = 4 * LEVADA_BLOCK + LEVADA_THREAD;\n");
  text_append(out, "  nn_sample sample = make_sample(fields + LEVADA_THREAD %% 4, 4, constants);\n");
  for (const nn_pass *pass = first, *last = nn_phase_end(first); pass <= last; pass++) {
    if (pass->kind == NN_SAMPLE)
      emit_sample(&w, pass);
    else if (pass->kind == NN_FORWARD || pass->kind == NN_TARGET)
      emit_forward(&w, pass);
    else
      emit_backward(&w, pass);
  }
  flush(&w);
  text_append(out, "  rows_keep_fields(memory + %zuUL, fields);\n", script->fields);
  gpu_end_kernel(script);
}

static void reserve_model(gpu_script *script, size_t model, size_t samples) {
  const nn_network *network = &script->recipe->models[model].network;
  gpu_kept *kept = &script->kept[model];
  for (size_t l = 0; l < network->layer_count; l++) {
    const nn_layer *layer = &network->layers[l];
    kept->layer_mirrors[l] = kept->mirror_floats;
    kept->mirror_floats += round_up(layer->inputs * round_up(layer->outputs, 4), 32);
    if (l + 1 == network->layer_count) break;
    kept->values[l] = nn_learner_reserve(script->learner, samples * layer->outputs);
    kept->deltas[l] = nn_learner_reserve(script->learner, samples * layer->outputs);
  }
  kept->mirror = nn_learner_reserve(script->learner, kept->mirror_floats);
  kept->target_mirror = nn_learner_reserve(script->learner, kept->mirror_floats);
}

void gpu_emit_rows(gpu_script *script, size_t threads) {
  const nn_recipe *recipe = script->recipe;
  size_t samples = round_up(recipe->batch_size, 4);
  script->fields = nn_learner_reserve(script->learner, samples * nn_sample_floats(recipe));
  for (size_t m = 0; m < recipe->model_count; m++) reserve_model(script, m, samples);
  text_append(&script->defines, "#define NN_SAMPLE_MEMORY LEVADA_LOCAL\n#define ROWS_THREADS %zu\n", threads);
  text_append(&script->defines, "#define ROWS_EXTRAS %zu\n", divide_up(4 * most_columns(recipe), threads));
  text_append(&script->defines, "#define ROWS_AHEAD %zu\n#define ROWS_SKIP %zu\n", TUNE("T_AHEAD", 8),
              TUNE("T_SKIP", 0));
  text_append(&script->defines, "enum { ROWS_UNROLL = %zu };\n", TUNE("T_UNROLL", 1));
  for (const nn_pass *first = recipe->passes; first->kind != NN_END; first = nn_phase_end(first) + 1) {
    emit_phase(script, first, threads);
    gpu_emit_step(script, first);
  }
}
