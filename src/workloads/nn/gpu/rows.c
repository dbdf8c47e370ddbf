// Generates the launches of rows.cl: for each phase, one for its passes and then the optimiser step.
#include "engine/base/sizes.h"
#include "workloads/nn/gpu/script.h"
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
  bool joined;
  text waiting; // What follows the next product's loads.
} writer;

static void flush(writer *w) {
  if (w->waiting.data) text_append(&w->script->kernels, "%s", w->waiting.data);
  w->script->failed |= w->waiting.failed;
  text_deinit(&w->waiting);
}

typedef struct words {
  char text[80];
} words;

// An expression for one number in a pair's first block, and another in its second.
static words either(const char *before, size_t first, size_t second) {
  words result;
  if (first == second)
    snprintf(result.text, sizeof result.text, "%s%zuUL", before, first);
  else
    snprintf(result.text, sizeof result.text, "%sPAIR_EITHER(%zuUL, %zuUL)", before, first, second);
  return result;
}

static words locate(const writer *w, size_t first, size_t second) {
  return first == HIDDEN ? either("hidden + ", w->hidden, w->hidden) : either("fields + ", 4 * first, 4 * second);
}

static size_t swap_buffer(const writer *w, size_t swap) {
  return (1 + swap % 2) * 4 * widest_hidden(w->script->recipe);
}

// A pair's second block computes `q`, which is `p` unless the two are `apart`, each in a pass of its own.
static void emit_product(writer *w, const product *p, const product *q, bool apart) {
  text *out = &w->script->kernels;
  size_t n = w->count++;
  int swap = p->wide && !apart && w->script->copies == 2 ? (int)w->swaps++ : -1;
  size_t splits = splits_of(w->threads, divide_up(p->columns, swap < 0 ? 4 : 8), p->depth);
  words x = locate(w, p->x, q->x);
  w->hidden = swap < 0 ? 0 : swap_buffer(w, (size_t)swap);
  text_append(out, "  const rows_op op%zu = {%s, %zu, %zu, %zu, %zu, %zu, %d, %d, %s, %s, %s, %d};\n", n,
              either("", p->matrix, q->matrix).text, p->stride, p->depth, p->columns, splits, p->skip, swap,
              p->backward, p->activation, either("", p->extra, q->extra).text, either("", p->keep, q->keep).text,
              apart || p->one_copy);
  text_append(out, "  rows_ahead ahead%zu;\n  rows_fetch(memory, op%zu, &ahead%zu);\n", n, n, n);
  if (p->depth > 0) flush(w); // Plain parameters must not hold back the next product's loads.
  text_append(p->depth > 0 ? out : &w->waiting, "  rows_multiply(memory, op%zu, &ahead%zu, %s, partial);\n", n, n,
              x.text);
  text_append(&w->waiting, "  rows_finish(memory, op%zu, &ahead%zu, partial, %s, mailboxes);\n", n, n,
              locate(w, p->y, q->y).text);
  if (!apart || p->y == HIDDEN) return;
  // A rider's outputs are not wanted yet, so the first block leaves them where they arrive.
  size_t trade = w->swaps++, buffer = swap_buffer(w, trade);
  text_append(&w->waiting,
              "  rows_trade(%s, PAIR_EITHER(%s + %zu, fields + %zu), %zu, hidden + %zu, mailboxes, %zu);\n",
              locate(w, p->y, q->y).text, p->matrix == q->matrix ? "hidden" : "fields",
              p->matrix == q->matrix ? buffer : 4 * q->y, 4 * p->y, 4 * (p->columns - p->skip), buffer, trade);
}

// Whether a pair's second block runs this forward pass early, while the first runs the model's pass before it.
static bool rides(const gpu_script *script, const nn_pass *pass) { return pass->rides && script->copies == 2; }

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
  bool forward = first.pass->kind == NN_FORWARD || first.pass->kind == NN_TARGET;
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
  size_t together = w->script->copies == 2 && has_twins(recipe, pass) ? 2 : 1;
  for (size_t twin = 0; twin <= pass->twins; twin += together)
    emit_network(w, nn_route_of(recipe, pass, twin),
                 nn_route_of(recipe, pass, size_min(twin + together - 1, pass->twins)));
}

// The first phase's blocks cannot tell whether their clerk has yet written the update's number.
static void emit_draw(writer *w, const nn_pass *first, int field) {
  const nn_recipe *recipe = w->script->recipe;
  size_t n = w->count++;
  text_append(&w->script->kernels, "  const levada_u64 number%zu = %s;\n", n,
              first == recipe->passes ? "READ_FRESH(STATUS->opened) + 1" : "READ_FRESH(STATUS->current.number)");
  text_append(&w->waiting, "  rows_draw(nn_draw_key(constants.key, number%zu, %d), %zu, fields + %zu);\n", n, field,
              nn_field_width(recipe, field), 4 * nn_field_start(recipe, field));
}

static void emit_arrival(writer *w, const nn_pass *rider) {
  const nn_network *network = &w->script->recipe->models[rider->model].network;
  text_append(&w->waiting, "  rows_load_outputs(memory + %zuUL, %zu, fields + %zu);\n",
              w->script->kept[rider->model].values[network->layer_count - 1], nn_outputs(network),
              4 * nn_field_start(w->script->recipe, rider->to));
}

// One thread has a sample, so functions in a row need no barrier between them.
static void emit_sample(writer *w, const nn_pass *pass) {
  text_append(&w->waiting, "  if (LEVADA_THREAD < 4 && index < BATCH_SIZE) {\n");
  gpu_emit_call(w->script, &w->waiting, pass);
  text_append(&w->waiting, pass[1].kind == NN_SAMPLE ? "  }\n" : "  }\n  LEVADA_BARRIER();\n");
}

// The phase whose optimiser step is launched just before the phase from `first`.
static const nn_pass *phase_before(const nn_recipe *recipe, const nn_pass *first) {
  const nn_pass *before = recipe->passes;
  for (const nn_pass *next = nn_phase_end(before) + 1; next != first && next->kind != NN_END;
       next = nn_phase_end(next) + 1)
    before = next;
  return before;
}

// Whether `pass` can run beside that step: it has no loss to report, and reads nothing that the step writes.
static bool runs_beside(const nn_recipe *recipe, const nn_pass *first, const nn_pass *pass) {
  const nn_pass *before = phase_before(recipe, first);
  if (pass->kind == NN_DRAW) return before != first;
  if (pass->kind == NN_SAMPLE) return pass->loss == NN_NO_LOSS;
  if (pass->kind == NN_TARGET && recipe->models[pass->model].tau == 0) return true;
  nn_step step = nn_step_of(recipe, before);
  for (size_t i = 0; i < step.count; i++)
    if (step.routes[i].model >= pass->model && step.routes[i].model <= pass->model + pass->twins) return false;
  return pass->kind != NN_LEARN;
}

static void emit_pass(writer *w, const nn_pass *first, const nn_pass *pass) {
  if (!w->joined && !runs_beside(w->script->recipe, first, pass)) {
    flush(w);
    text_append(&w->script->kernels, "  JOIN();\n");
    w->joined = true;
  }
  if (pass->kind == NN_SAMPLE)
    emit_sample(w, pass);
  else if (pass->kind == NN_DRAW)
    emit_draw(w, first, pass->to);
  else if (rides(w->script, pass))
    emit_arrival(w, pass);
  else
    emit_networks(w, pass);
}

static void emit_phase(gpu_script *script, const nn_pass *first, size_t threads) {
  text *out = &script->kernels;
  writer w = {script, threads};
  gpu_begin_early_kernel(script, script->copies * divide_up(script->recipe->batch_size, 4), threads,
                         threads == FEW_THREADS ? 96 : 80, "PAIR_OF_BLOCKS");
  text_append(out, "  LEVADA_SHARED float fields[4 * SAMPLE_FLOATS];\n  LEVADA_SHARED float hidden[%zu];\n",
              4 * widest_hidden(script->recipe) * (2 * script->copies - 1));
  text_append(out, "  LEVADA_SHARED levada_u64 mailboxes[2];\n  pair_open(mailboxes);\n");
  text_append(out, "  LEVADA_SHARED float partial[%zu];\n", partial_floats(threads));
  text_append(out, "  int index = LEVADA_BLOCK / ROWS_BLOCKS * 4 + LEVADA_THREAD;\n");
  text_append(out, "  nn_sample sample = make_sample(fields + LEVADA_THREAD %% 4, 4, constants);\n");
  bool opens = first == script->recipe->passes;
  if (opens)
    text_append(&w.waiting,
                "  LEVADA_SHARED nn_update update;\n  if (ROWS_CLERK) update = next_update(memory, batch, constants);\n"
                "  rows_load_batch(batch, fields);\n");
  else
    text_append(&w.waiting, "  rows_load_fields(memory + %zuUL, fields);\n", script->fields);
  // Targets keep nothing here, so a forward pass may move ahead of them and overlap the step before.
  const nn_pass *last = nn_phase_end(first);
  for (const nn_pass *pass = first; pass <= last; pass++)
    if (pass->independent) emit_pass(&w, first, pass);
  for (const nn_pass *pass = first; pass <= last; pass++)
    if (!pass->independent) emit_pass(&w, first, pass);
  flush(&w);
  if (opens) text_append(out, "  if (ROWS_CLERK) STATUS->current = update;\n");
  text_append(out, "  rows_keep_fields(memory + %zuUL, fields);\n", script->fields);
  gpu_end_kernel(script);
}

static void reserve_model(gpu_script *script, size_t model, size_t samples) {
  const nn_network *network = &script->recipe->models[model].network;
  gpu_kept *kept = &script->kept[model];
  for (size_t l = 0; l + 1 < network->layer_count; l++) {
    kept->values[l] = nn_learner_reserve(script->learner, samples * network->layers[l].outputs);
    kept->deltas[l] = nn_learner_reserve(script->learner, samples * network->layers[l].outputs);
  }
  for (const nn_pass *pass = script->recipe->passes; pass->kind != NN_END; pass++)
    if (pass->model == model && rides(script, pass))
      kept->values[network->layer_count - 1] = nn_learner_reserve(script->learner, samples * nn_outputs(network));
  gpu_reserve_mirror(script, model);
  kept->target_mirror = nn_learner_reserve(script->learner, kept->mirror_floats);
}

void gpu_emit_rows(gpu_script *script) {
  const nn_recipe *recipe = script->recipe;
  script->copies = uses_pairs(script) ? 2 : 1;
  // More threads keep more loads in flight, which a block needs when it reads a wide layer alone.
  bool alone = script->copies == 1;
  for (const nn_pass *pass = recipe->passes; pass->kind != NN_END; pass++) alone |= has_twins(recipe, pass);
  bool many =
      alone && widest_hidden(recipe) > 128 && fits(recipe, script->device, MANY_THREADS, 2 * script->copies - 1);
  script->crowded = many && script->copies == 2;
  size_t threads = many ? MANY_THREADS : FEW_THREADS;
  size_t samples = script->copies * round_up(recipe->batch_size, 4);
  text_append(&script->defines, "#define ROWS_BLOCKS %zu\n", script->copies);
  script->fields = nn_learner_reserve(script->learner, samples * nn_sample_floats(recipe));
  for (size_t m = 0; m < recipe->model_count; m++) reserve_model(script, m, samples);
  text_append(&script->defines, "#define NN_SAMPLE_MEMORY LEVADA_LOCAL\n#define ROWS_THREADS %zu\n", threads);
  text_append(&script->defines, "#define ROWS_EXTRAS %zu\n", divide_up(4 * most_columns(recipe), threads));
  for (const nn_pass *first = recipe->passes; first->kind != NN_END; first = nn_phase_end(first) + 1) {
    script->period = nn_phase_period(first);
    emit_phase(script, first, threads);
    gpu_emit_step(script, first);
  }
}
