// Generates the launches of layers.cl, and the library's products between them.
#include "workloads/nn/gpu/roundings.h"
#include "workloads/nn/gpu/spread.h"

extern const char embedded_bf16_cl[];

typedef struct writer {
  gpu_script *script;
  size_t band_rows, bands;
  size_t scratch; // A hidden layer's gradient, on its way to a sweep.
  text gathers;   // The body of the kernel that adds up this step's bands.
  size_t gather_blocks;
  roundings rounded;
} writer;

static void declare(const writer *w, const char *name, matrix m) {
  text_append(&w->script->kernels, "  const layers_matrix %s = {%zuUL, %zu, %zu, %d};\n", name, m.start, m.stride,
              m.width, m.bf16);
}

static size_t flat_blocks(const writer *w, size_t items) {
  return size_min(divide_up(items, THREADS), 16 * w->script->device->units);
}

static void begin_flat_kernel(const writer *w, size_t items) {
  gpu_begin_kernel(w->script, flat_blocks(w, items), THREADS);
}

static void begin_sweep(const writer *w, matrix m) {
  gpu_begin_kernel(w->script, w->bands * divide_up(m.width, m.bf16 ? 2 * THREADS : THREADS), THREADS);
  text_append(&w->script->kernels, "  LEVADA_SHARED float shared[BAND_ROWS * (THIN_INPUTS + THIN_OUTPUTS)];\n");
}

static void emit_contract(const writer *w, matrix x, matrix weights, size_t biases, matrix y) {
  gpu_begin_kernel(w->script, divide_up(w->script->recipe->batch_size, 16), THREADS);
  text_append(&w->script->kernels, "  LEVADA_SHARED float shared[16 * THIN_OUTPUTS * 33];\n");
  declare(w, "x", x), declare(w, "weights", weights), declare(w, "y", y);
  text_append(&w->script->kernels, "  layers_contract(memory, x, weights, %zuUL, y, shared);\n", biases);
  gpu_end_kernel(w->script);
}

static void add_forward_product(writer *w, const nn_route *route, size_t l) {
  const nn_network *network = gpu_network_of(w->script, route);
  matrix x = inputs_of(w->script, route, l), weights = weights_of(w->script, route, l, block_of(route)),
         y = outputs_of(w->script, route, l);
  size_t biases = biases_of(w->script, route, l, block_of(route));
  if (stores_bf16(w->script, network)) {
    if (l == 0) x = roundings_emit_field(&w->rounded, x, &w->rounded.copies[route->model].inputs);
    weights = roundings_matrix(&w->rounded, roundings_copy_of(&w->rounded, route, l), weights.width);
    if (y.bf16) biases = roundings_copy_of(&w->rounded, route, l)->biases;
  }
  device_epilogue epilogue = nn_layer_activation(network, l) == NN_RELU ? EPILOGUE_BIAS_RELU : EPILOGUE_BIAS;
  gpu_add_product(w->script,
                  (device_product_shape){w->script->recipe->batch_size, y.width, x.width, x.stride, weights.stride,
                                         y.stride, .transpose_b = true, .epilogue = epilogue, .bf16_factors = x.bf16,
                                         .bf16_result = y.bf16},
                  x.start, weights.start, biases, y.start);
}

static void emit_forward_layer(writer *w, const nn_route *route, size_t l) {
  gpu_script *script = w->script;
  const nn_network *network = gpu_network_of(w->script, route);
  matrix x = inputs_of(w->script, route, l), weights = weights_of(w->script, route, l, block_of(route)),
         y = outputs_of(w->script, route, l);
  size_t biases = biases_of(w->script, route, l, block_of(route));
  if (contracts(network, l)) {
    emit_contract(w, x, weights, biases, y);
  } else if (expands(network, l)) {
    begin_sweep(w, y);
    declare(w, "x", x), declare(w, "weights", weights), declare(w, "y", y);
    text_append(&script->kernels, "  layers_expand(memory, x, weights, %zuUL, %s, y, shared);\n", biases,
                gpu_activation_name(network, l));
    gpu_end_kernel(script);
  } else {
    add_forward_product(w, route, l);
    if (nn_layer_activation(network, l) != NN_TANH) return;
    begin_flat_kernel(w, script->recipe->batch_size * row_floats(y));
    declare(w, "y", y);
    text_append(&script->kernels, "  layers_tanh(memory, y);\n");
    gpu_end_kernel(script);
  }
}

// Reserves sums of [band][rows][columns], which end up in a gradient with the given strides.
static size_t band_sums(writer *w, size_t bands, size_t rows, size_t columns, size_t to, size_t row_stride,
                        size_t column_stride) {
  size_t sums = nn_learner_reserve(w->script->learner, bands * rows * columns);
  text_append(&w->gathers, "  layers_gather(memory, %zu, %zuUL, %zu, %zu, %zu, %zuUL, %zu, %zu);\n", w->gather_blocks,
              sums, bands, rows, columns, to, row_stride, column_stride);
  w->gather_blocks += divide_up(rows * columns, THREADS);
  return sums;
}

// Turns layer `l`'s outputs into their gradient, and sums what the same sweep can.
static void emit_sweep(writer *w, const nn_route *route, size_t l) {
  const nn_network *network = gpu_network_of(w->script, route);
  bool learns = route->pass->kind == NN_LEARN, last = l + 1 == network->layer_count;
  matrix values = outputs_of(w->script, route, l), none = {0}, next = none, next_weights = none, x = none;
  matrix gradient = last ? values : packed_matrix(w->scratch, values.width, values.bf16);
  size_t sums[4] = {0};
  if (learns) sums[0] = band_sums(w, w->bands, 1, values.width, biases_of(w->script, route, l, NN_GRADIENTS), 0, 1);
  if (learns && l == 0 && has_thin_inputs(w->script, route)) {
    matrix to = weights_of(w->script, route, 0, NN_GRADIENTS);
    x = inputs_of(w->script, route, 0);
    sums[1] = band_sums(w, w->bands, x.width, values.width, to.start, 1, to.stride);
  }
  if (l + 2 == network->layer_count && has_thin_outputs(w->script, route)) {
    matrix to = weights_of(w->script, route, l + 1, NN_GRADIENTS);
    next = outputs_of(w->script, route, l + 1);
    next_weights = weights_of(w->script, route, l + 1, NN_WEIGHTS);
    if (learns) sums[2] = band_sums(w, w->bands, next.width, values.width, to.start, to.stride, 1);
    if (learns) sums[3] = band_sums(w, w->bands, 1, next.width, biases_of(w->script, route, l + 1, NN_GRADIENTS), 0, 1);
  }
  begin_sweep(w, values);
  declare(w, "values", values), declare(w, "gradient", gradient), declare(w, "x", x);
  declare(w, "next", next), declare(w, "next_weights", next_weights);
  text_append(&w->script->kernels,
              "  const layers_sweep sweep = {values, %s, %d, gradient, next, next_weights, x, %zuUL, %zuUL, %zuUL, "
              "%zuUL};\n  layers_back(memory, sweep, shared);\n",
              gpu_activation_name(network, l), !last && !x.width, sums[0], sums[1], sums[2], sums[3]);
  gpu_end_kernel(w->script);
}

// Multiplies by the transpose of `factor`, or by `factor` itself.
static void add_backward_product(const writer *w, matrix deltas, matrix factor, bool transposed, matrix to) {
  size_t samples = w->script->recipe->batch_size;
  gpu_add_product(w->script,
                  (device_product_shape){samples, to.width, deltas.width, deltas.stride, factor.stride, to.stride,
                                         .transpose_b = transposed, .bf16_factors = deltas.bf16,
                                         .bf16_result = to.bf16},
                  deltas.start, factor.start, 0, to.start);
}

// Floats go through the mirror, since the matrix units are fastest when both operands run along the depth. They can
// transpose bf16 as they load it, so there the forward product's copy serves.
static void add_hidden_gradient(writer *w, const nn_route *route, size_t l, matrix deltas) {
  matrix to = inputs_of(w->script, route, l);
  to.start = w->scratch;
  matrix factor = to.bf16 ? roundings_matrix(&w->rounded, roundings_copy_of(&w->rounded, route, l), to.width)
                          : mirror_of(w->script, route, l);
  add_backward_product(w, deltas, factor, !to.bf16, to);
}

// A weight gradient is a small matrix from a long sum, so the batch is cut into enough parts to fill the device.
static void add_gradient_product(writer *w, matrix deltas, matrix x, matrix to) {
  size_t samples = w->script->recipe->batch_size, parts = 1;
  size_t tiles = divide_up(deltas.width, 128) * divide_up(x.width, 128);
  while (2 * parts * tiles <= 2 * w->script->device->units && samples % (2 * parts) == 0 && samples / parts >= 512)
    parts *= 2;
  size_t c = parts == 1 ? to.start : band_sums(w, parts, deltas.width, to.stride, to.start, to.stride, 1);
  gpu_add_product(w->script,
                  (device_product_shape){deltas.width, x.width, samples / parts, deltas.stride, x.stride, to.stride,
                                         .transpose_a = true, .stack = parts, .bf16_factors = x.bf16},
                  deltas.start, x.start, 0, c);
}

static void emit_input_gradient(const writer *w, const nn_route *route) {
  matrix deltas = outputs_of(w->script, route, 0), mirror = mirror_of(w->script, route, 0);
  matrix to = field_matrix(w->script, route->to, route->width);
  bool multiplies = to.width > THIN_OUTPUTS || gpu_network_of(w->script, route)->layer_count == 1;
  if (multiplies && deltas.bf16)
    mirror = roundings_matrix(&w->rounded, &w->rounded.copies[route->model].mirror, mirror.width);
  mirror.start += route->column * row_floats(mirror);
  if (multiplies)
    add_backward_product(w, deltas, mirror, true, to);
  else
    emit_contract(w, deltas, mirror, 0, to);
}

static void emit_backward(writer *w, const nn_route *route) {
  size_t layers = gpu_network_of(w->script, route)->layer_count;
  bool learns = route->pass->kind == NN_LEARN, bf16 = stores_bf16(w->script, gpu_network_of(w->script, route));
  model_copies *copies = &w->rounded.copies[route->model];
  for (size_t l = layers - has_thin_outputs(w->script, route); l-- > 0;) {
    if (learns || l + 1 < layers) emit_sweep(w, route, l);
    matrix deltas = outputs_of(w->script, route, l), x = inputs_of(w->script, route, l);
    if (bf16 && l + 1 == layers) deltas = roundings_emit_field(&w->rounded, deltas, &copies->outputs);
    if (bf16 && l == 0) x = packed_matrix(copies->inputs, x.width, true); // As the forward pass left them.
    if (learns && (l > 0 || !has_thin_inputs(w->script, route)))
      add_gradient_product(w, deltas, x, weights_of(w->script, route, l, NN_GRADIENTS));
    if (l > 0) add_hidden_gradient(w, route, l, deltas);
    if (l + 1 < layers || !gpu_network_of(w->script, route)->spread) continue;
    gpu_spread_in_layers(w->script, route, w->scratch);
    gpu_spread_step(w->script, route);
  }
  if (!learns) emit_input_gradient(w, route);
}

static void emit_gathers(writer *w) {
  gpu_begin_kernel(w->script, w->gather_blocks, THREADS);
  gpu_append(w->script, &w->gathers);
  w->gather_blocks = 0;
  gpu_end_kernel(w->script);
}

static void emit_sample(const writer *w, const nn_pass *pass) {
  text *out = &w->script->kernels;
  gpu_begin_kernel(w->script, divide_up(w->script->recipe->batch_size, 64), 64);
  declare(w, "fields", field_matrix(w->script, 0, 0));
  text_append(out, "  LEVADA_FOR_EACH(index, BATCH_SIZE) {\n");
  text_append(out, "    nn_sample sample = make_sample(memory + layers_at(fields, index, 0), 1, constants);\n");
  gpu_emit_call(w->script, out, pass);
  text_append(out, "  }\n");
  gpu_end_kernel(w->script);
}

static void emit_draw(const writer *w, int field) {
  const nn_recipe *recipe = w->script->recipe;
  begin_flat_kernel(w, recipe->batch_size * nn_field_width(recipe, field));
  declare(w, "y", field_matrix(w->script, nn_field_start(recipe, field), nn_field_width(recipe, field)));
  text_append(&w->script->kernels,
              "  layers_draw(memory, nn_draw_key(constants.key, STATUS->current.number, %d), y);\n", field);
  gpu_end_kernel(w->script);
}

static void emit_networks(writer *w, const nn_pass *pass) {
  for (size_t twin = 0; twin <= pass->twins; twin++) {
    nn_route route = nn_route_of(w->script->recipe, pass, twin);
    if (nn_goes_forward(pass))
      for (size_t l = 0; l < gpu_network_of(w->script, &route)->layer_count; l++) emit_forward_layer(w, &route, l);
    else
      emit_backward(w, &route);
    if (pass->kind == NN_FORWARD && gpu_network_of(w->script, &route)->spread)
      gpu_spread_in_layers(w->script, &route, 0);
  }
}

static void reserve(writer *w) {
  gpu_script *script = w->script;
  const nn_recipe *recipe = script->recipe;
  size_t widest = 0;
  script->fields = nn_learner_reserve(script->learner, recipe->batch_size * round_up(nn_sample_floats(recipe), 4));
  for (size_t m = 0; m < recipe->model_count; m++) {
    const nn_network *network = &recipe->models[m].network;
    for (size_t l = 0; l + 1 < network->layer_count; l++) {
      size_t floats = row_floats(packed_matrix(0, network->layers[l].outputs, stores_bf16(w->script, network)));
      script->kept[m].values[l] = nn_learner_reserve(script->learner, recipe->batch_size * floats);
      widest = size_max(widest, floats);
    }
    gpu_reserve_mirror(script, m);
  }
  w->scratch = nn_learner_reserve(script->learner, recipe->batch_size * widest);
}

void gpu_emit_layers(gpu_script *script) {
  const nn_recipe *recipe = script->recipe;
  writer w = {script, .rounded = {script}, .band_rows = size_min(round_up(divide_up(recipe->batch_size, 128), 16), 64)};
  w.bands = divide_up(recipe->batch_size, w.band_rows);
  reserve(&w);
  text_append(&script->defines, "#define NN_SAMPLE_MEMORY LEVADA_GLOBAL\n#define BAND_ROWS %zu\n", w.band_rows);
  text_append(&script->defines, "%s", embedded_bf16_cl);

  // The first phase's copies take blocks after those that load the batch, which saves a launch.
  w.rounded.blocks = flat_blocks(&w, recipe->batch_size * recipe->batch_width);
  roundings_start_phase(&w.rounded, recipe->passes);
  gpu_begin_kernel(script, w.rounded.blocks, THREADS);
  gpu_append(script, &w.rounded.calls);
  w.rounded.blocks = 0;
  declare(&w, "fields", field_matrix(script, 0, 0));
  text_append(&script->kernels,
              "  if (LEVADA_BLOCK == 0 && LEVADA_THREAD == 0) STATUS->current = next_update(memory, batch, constants);"
              "\n  layers_load_batch(memory, batch, fields);\n");
  gpu_end_kernel(script);

  for (const nn_pass *pass = recipe->passes, *first = pass; pass->kind != NN_END; pass++) {
    script->period = nn_phase_period(pass);
    if (first != w.rounded.phase) {
      roundings_start_phase(&w.rounded, first);
      roundings_emit(&w.rounded);
    }
    if (pass->kind == NN_SAMPLE)
      emit_sample(&w, pass);
    else if (pass->kind == NN_DRAW)
      emit_draw(&w, pass->to);
    else
      emit_networks(&w, pass);
    if (pass != nn_phase_end(first)) continue;
    emit_gathers(&w);
    gpu_emit_step(script, first);
    first = pass + 1;
  }
}
