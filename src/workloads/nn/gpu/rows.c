// Generates the launches of rows.cl: for each phase, one for its passes and then the optimiser step.
#include "engine/base/sizes.h"
#include "workloads/nn/gpu/phase.h"
#include "workloads/nn/gpu/spread.h"

#include <stdio.h>

// Every block reads all the weights. Past this many weights times samples, layer-by-layer products are faster.
enum { MOST_WORK = 80000000, MOST_WEIGHTS = 600000 };
enum { MOST_SPLITS = 32, PAIRED_WEIGHTS = 24000, FEW_THREADS = 256, MANY_THREADS = 512 };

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
    if (pass->kind == NN_BACKWARD) most = size_max(most, nn_route_of(recipe, pass, 0).width + 3);
  return most;
}

// Room for every thread's sums, and for their padding in the common shapes.
static size_t partial_floats(size_t threads) { return 17 * size_max(threads, 304); }

static size_t splits_of(size_t threads, size_t groups, size_t depth) {
  size_t most = size_min(threads / groups, partial_floats(threads) / (16 * (groups + 2)));
  return size_min(size_min(most, MOST_SPLITS), size_max(divide_up(depth, 4), 1));
}

static bool fits(const nn_recipe *recipe, const device_info *device, size_t threads, size_t hidden_buffers) {
  size_t floats =
      partial_floats(threads) + 4 * (hidden_buffers * widest_hidden(recipe) + nn_sample_floats(recipe)) + 16;
  return threads <= device->block_threads && floats * sizeof(float) <= device->shared_bytes &&
         most_columns(recipe) <= 4 * threads;
}

// Whether a pair of blocks would share the products of this layer.
static bool is_wide(const nn_network *network, size_t l) {
  const nn_dense *layer = &network->layers[l];
  return l + 1 < network->layer_count && layer->inputs * layer->outputs >= PAIRED_WEIGHTS &&
         size_min(layer->inputs, layer->outputs) >= 16;
}

// Whether a pair of blocks would take this pass's models two at a time. What they trade must fit a hidden buffer.
static bool has_twins(const nn_recipe *recipe, const nn_pass *pass) {
  if (pass->twins == 0 || nn_inputs(&recipe->models[pass->model].network) == 0) return false;
  const nn_pass *back = pass->kind == NN_FORWARD ? nn_backward_of(pass) : pass;
  return !back || back->kind != NN_BACKWARD || nn_route_of(recipe, back, 0).width <= widest_hidden(recipe);
}

// Pairs pay while each block still has a multiprocessor to itself.
static bool uses_pairs(const gpu_script *script) {
  const nn_recipe *recipe = script->recipe;
  if (!script->device->clusters || divide_up(recipe->batch_size, 4) > script->device->units / 2) return false;
  bool shares = false;
  for (size_t m = 0; m < recipe->model_count; m++)
    for (size_t l = 0; l < recipe->models[m].network.layer_count; l++) shares |= is_wide(&recipe->models[m].network, l);
  for (const nn_pass *pass = recipe->passes; pass->kind != NN_END; pass++) shares |= has_twins(recipe, pass);
  return shares && fits(recipe, script->device, FEW_THREADS, 3);
}

bool gpu_suits_rows(const gpu_script *script) {
  for (size_t m = 0; m < script->recipe->model_count; m++) {
    size_t weights = script->recipe->models[m].network.floats;
    if (weights > MOST_WEIGHTS || weights * script->recipe->batch_size > MOST_WORK) return false;
  }
  return fits(script->recipe, script->device, FEW_THREADS, 1);
}

// The C side of rows_op. Its input and output are places in the fields, or else HIDDEN.
typedef struct product {
  size_t matrix, stride, depth, columns, skip;
  bool backward, wide, one_copy;
  const char *activation;
  size_t extra, keep;
  size_t x, y;
} product;

#define HIDDEN SIZE_MAX

// Emits products one behind, so that each one's first loads go out before the one before it finishes.
typedef struct writer {
  gpu_script *script;
  size_t threads, count, swaps;
  size_t hidden; // Where the latest product's output starts in `hidden`.
  text waiting;  // What follows the next product's loads.
} writer;

static gpu_words locate(const writer *w, size_t first, size_t second) {
  return first == HIDDEN ? gpu_either("hidden + ", w->hidden, w->hidden)
                         : gpu_either("fields + ", 4 * first, 4 * second);
}

static size_t swap_buffer(const writer *w, size_t swap) {
  return (1 + swap % 2) * 4 * widest_hidden(w->script->recipe);
}

// A pair's second block computes `q`, which is `p` unless the two are `apart`, each in a pass of its own.
static void emit_product(writer *w, const product *p, const product *q, bool apart) {
  text *out = &w->script->kernels;
  size_t n = w->count++;
  int swap = p->wide && !apart && w->script->cluster.blocks == 2 ? (int)w->swaps++ : -1;
  size_t splits = splits_of(w->threads, divide_up(p->columns, swap < 0 ? 4 : 8), p->depth);
  gpu_words x = locate(w, p->x, q->x);
  w->hidden = swap < 0 ? 0 : swap_buffer(w, (size_t)swap);
  text_append(out, "  const rows_op op%zu = {%s, %zu, %zu, %zu, %zu, %zu, %d, %d, %s, %s, %s, %d};\n", n,
              gpu_either("", p->matrix, q->matrix).text, p->stride, p->depth, p->columns, splits, p->skip, swap,
              p->backward, p->activation, gpu_either("", p->extra, q->extra).text,
              gpu_either("", p->keep, q->keep).text, apart || p->one_copy);
  text_append(out, "  rows_ahead ahead%zu;\n  rows_fetch(memory, op%zu, &ahead%zu);\n", n, n, n);
  if (p->depth > 0) gpu_append(w->script, &w->waiting); // Plain parameters must not hold back the next product's loads.
  text_append(p->depth > 0 ? out : &w->waiting, "  rows_multiply(memory, op%zu, &ahead%zu, %s, partial);\n", n, n,
              x.text);
  text_append(&w->waiting, "  rows_finish(memory, op%zu, &ahead%zu, partial, %s, mailboxes);\n", n, n,
              locate(w, p->y, q->y).text);
  if (!apart || p->y == HIDDEN) return;
  // A rider's outputs are not wanted yet, so the first block leaves them where they arrive.
  size_t trade = w->swaps++, buffer = swap_buffer(w, trade);
  text_append(&w->waiting,
              "  rows_trade(%s, CLUSTER_EITHER(%s + %zu, fields + %zu), %zu, hidden + %zu, mailboxes, %zu);\n",
              locate(w, p->y, q->y).text, p->matrix == q->matrix ? "hidden" : "fields",
              p->matrix == q->matrix ? buffer : 4 * q->y, 4 * p->y, 4 * (p->columns - p->skip), buffer, trade);
}

// Whether a pair's second block runs this forward pass early, while the first runs the model's pass before it.
static bool rides(const gpu_script *script, const nn_pass *pass) { return pass->rides && script->cluster.blocks == 2; }

static const nn_pass *rider_of(const gpu_script *script, const nn_pass *pass) {
  for (const nn_pass *later = pass + 1; pass->kind == NN_FORWARD && later->kind != NN_END; later++)
    if (later->kind == NN_FORWARD && later->model == pass->model) return rides(script, later) ? later : NULL;
  return NULL;
}

static product forward_product(const gpu_script *script, const nn_route *route, size_t l) {
  const nn_network *network = &script->recipe->models[route->model].network;
  const gpu_kept *kept = &script->kept[route->model];
  const nn_dense *layer = &network->layers[l];
  bool target = route->pass->kind == NN_TARGET, keeps = !target && nn_backward_of(route->pass);
  return (product){.matrix = (target ? kept->target_mirror : kept->mirror) + kept->layer_mirrors[l],
                   .stride = round_up(layer->outputs, 4),
                   .depth = layer->inputs,
                   .columns = layer->outputs,
                   .activation = gpu_activation_name(network, l),
                   .extra = script->learner->blocks[route->model][target ? NN_TARGETS : NN_WEIGHTS] + layer->biases,
                   .keep = keeps ? kept->values[l] : 0,
                   .wide = is_wide(network, l),
                   .x = l == 0 ? route->inputs : HIDDEN,
                   .y = l + 1 == network->layer_count ? route->outputs : HIDDEN};
}

static product backward_product(const gpu_script *script, const nn_route *route, size_t l) {
  const nn_network *network = &script->recipe->models[route->model].network;
  const gpu_kept *kept = &script->kept[route->model];
  const nn_dense *layer = &network->layers[l];
  product p = {.matrix = script->learner->blocks[route->model][NN_WEIGHTS] + layer->weights,
               .stride = layer->stride,
               .depth = layer->outputs,
               .backward = true,
               .one_copy = rides(script, nn_forward_of(route->pass)),
               .activation = "NN_LINEAR",
               .x = l + 1 == network->layer_count ? route->outputs : HIDDEN,
               .y = l == 0 ? route->to : HIDDEN};
  if (l > 0) {
    p.columns = layer->inputs;
    p.wide = is_wide(network, l);
    p.activation = gpu_activation_name(network, l - 1);
    p.extra = kept->values[l - 1];
    p.keep = route->pass->kind == NN_LEARN ? kept->deltas[l - 1] : 0;
  } else {
    p.skip = route->column % 4;
    p.matrix += route->column - p.skip;
    p.columns = p.skip + route->width;
  }
  return p;
}

static void emit_network(writer *w, nn_route first, nn_route second) {
  const nn_network *network = &w->script->recipe->models[first.model].network;
  bool forward = nn_goes_forward(first.pass);
  product (*make)(const gpu_script *, const nn_route *, size_t) = forward ? forward_product : backward_product;
  for (size_t i = 0; i < network->layer_count - (first.pass->kind == NN_LEARN); i++) {
    size_t l = forward ? i : network->layer_count - 1 - i;
    product p = make(w->script, &first, l), q = make(w->script, &second, l);
    size_t inputs = w->hidden;
    emit_product(w, &p, &q, first.model != second.model || first.pass != second.pass);
    if (network->spread && l + 1 == network->layer_count)
      gpu_spread_in_rows(w->script, &w->waiting, &first, forward ? inputs : w->hidden);
  }
}

static void emit_networks(writer *w, const nn_pass *pass) {
  const nn_recipe *recipe = w->script->recipe;
  const nn_pass *rider = rider_of(w->script, pass);
  if (rider) {
    nn_route second = nn_route_of(recipe, rider, 0), first = nn_route_of(recipe, pass, 0);
    second.outputs = first.outputs;
    emit_network(w, first, second);
    return;
  }
  size_t together = w->script->cluster.blocks == 2 && has_twins(recipe, pass) ? 2 : 1;
  for (size_t twin = 0; twin <= pass->twins; twin += together)
    emit_network(w, nn_route_of(recipe, pass, twin),
                 nn_route_of(recipe, pass, size_min(twin + together - 1, pass->twins)));
}

static void emit_arrival(writer *w, const nn_pass *rider) {
  const nn_network *network = &w->script->recipe->models[rider->model].network;
  text_append(&w->waiting, "  rows_load_outputs(memory + %zuUL, %zu, fields + %zu);\n",
              w->script->kept[rider->model].values[network->layer_count - 1], nn_outputs(network),
              4 * nn_field_start(w->script->recipe, rider->to));
}

static void emit_pass(writer *w, const nn_pass *pass) {
  if (pass->kind == NN_SAMPLE)
    gpu_phase_sample(w->script, &w->waiting, pass);
  else if (pass->kind == NN_DRAW)
    gpu_phase_draw(w->script, &w->waiting, pass);
  else if (rides(w->script, pass))
    emit_arrival(w, pass);
  else
    emit_networks(w, pass);
}

static void emit_phase(gpu_script *script, const nn_pass *first, size_t threads) {
  writer w = {script, threads};
  gpu_phase_schedule(script, &w.waiting, first);
  gpu_phase_begin(script, first, threads, threads == FEW_THREADS ? 96 : 80, &w.waiting);
  text_append(&script->kernels, "  LEVADA_SHARED float hidden[%zu];\n  LEVADA_SHARED float partial[%zu];\n",
              4 * widest_hidden(script->recipe) * (2 * script->cluster.blocks - 1), partial_floats(threads));
  gpu_phase_order order = gpu_phase_order_of(script->recipe, first);
  for (size_t i = 0; i < order.count; i++) {
    if (i == order.early) {
      gpu_append(script, &w.waiting);
      text_append(&script->kernels, "  JOIN();\n");
    }
    emit_pass(&w, order.passes[i]);
  }
  gpu_append(script, &w.waiting);
  gpu_phase_keep(script, first);
  gpu_end_kernel(script);
  gpu_emit_step(script, first);
}

static void reserve_model(gpu_script *script, size_t model, size_t samples) {
  const nn_network *network = &script->recipe->models[model].network;
  gpu_kept *kept = &script->kept[model];
  gpu_phase_reserve(script, model, samples);
  for (const nn_pass *pass = script->recipe->passes; pass->kind != NN_END; pass++)
    if (pass->model == model && rides(script, pass))
      kept->values[network->layer_count - 1] = nn_learner_reserve(script->learner, samples * nn_outputs(network));
  kept->target_mirror = nn_learner_reserve(script->learner, kept->mirror_floats);
}

void gpu_emit_rows(gpu_script *script) {
  const nn_recipe *recipe = script->recipe;
  size_t blocks = uses_pairs(script) ? 2 : 1;
  script->cluster = (gpu_cluster){blocks, .samples = 4, .pitch = 4, .copies = blocks};
  // More threads keep more loads in flight, which a block needs when it reads a wide layer alone.
  bool alone = script->cluster.blocks == 1;
  for (const nn_pass *pass = recipe->passes; pass->kind != NN_END; pass++) alone |= has_twins(recipe, pass);
  bool many = alone && widest_hidden(recipe) > 128 &&
              fits(recipe, script->device, MANY_THREADS, 2 * script->cluster.blocks - 1);
  script->crowded = many && script->cluster.blocks == 2;
  size_t threads = many ? MANY_THREADS : FEW_THREADS;
  size_t samples = gpu_phase_define(script, threads);
  for (size_t m = 0; m < recipe->model_count; m++) reserve_model(script, m, samples);
  text_append(&script->defines, "#define ROWS_EXTRAS %zu\n", divide_up(4 * most_columns(recipe), threads));
  for (const nn_pass *first = recipe->passes; first->kind != NN_END; first = nn_phase_end(first) + 1)
    emit_phase(script, first, threads);
}
