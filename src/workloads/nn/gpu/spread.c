#include "workloads/nn/gpu/spread.h"

#include "engine/base/sizes.h"

enum { THREADS = 256 }; // As in spreading.cl.

static const nn_network *network_of(const gpu_script *script) { return &script->recipe->models[0].network; }
static size_t units_of(const gpu_script *script) { return nn_last_layer(network_of(script))->inputs; }
static size_t hidden_layer(const gpu_script *script) { return network_of(script)->layer_count - 2; }

void gpu_spread_reserve(gpu_script *script) {
  const nn_network *network = network_of(script);
  text_append(&script->defines,
              "#define SPREAD_UNITS %zu\n#define SPREAD_OUTPUTS %zu\n#define SPREAD_EXPLN %d\n"
              "#define SPREAD_TABLE %zuUL\n#define SPREAD_DRAWN %zuUL\n",
              units_of(script), nn_outputs(network), network->expln, network->spread,
              nn_learner_reserve(script->learner, 2 * nn_spread_floats(network)));
}

void gpu_spread_refresh(gpu_script *script) {
  text_append(&script->kernels,
              "  LEVADA_FOR_EACH(i, SPREAD_ENTRIES)\n"
              "    spread_draw(memory, i, memory[%zuUL + SPREAD_TABLE + i], constants.key, STATUS->updates + 1);\n",
              script->learner->blocks[0][NN_WEIGHTS]);
}

// Declares a spread_kept for the columns from `first` on, of a matrix that has `width`.
static void declare(const gpu_script *script, text *out, const char *name, size_t start, size_t width, size_t first) {
  const char *const format = "  const spread_kept %s = {%zuUL, %zuUL, %zu, %d};\n";
  if (script->small)
    text_append(out, format, name, start + 4 * first, 4 * script->cluster.copies * width, (size_t)1, 4);
  else
    text_append(out, format, name, start + first, 4 * round_up(width, 4), round_up(width, 4), 1);
}

static void declare_kept(const gpu_script *script, text *out, const nn_route *route) {
  declare(script, out, "h", script->kept[0].values[hidden_layer(script)], units_of(script), 0);
  declare(script, out, "outputs", script->fields, nn_sample_floats(script->recipe), route->outputs);
}

void gpu_spread_in_rows(const gpu_script *script, text *out, const nn_route *route, size_t hidden) {
  if (route->pass->kind != NN_LEARN) {
    text_append(
        out,
        "  spread_forward(memory, spread_view_of(hidden + %zu, 1, 4, 4), spread_view_of(fields + %zu, 1, 4, 4), "
        "partial);\n",
        hidden, 4 * route->outputs);
    return;
  }
  // Each block of a pair keeps a copy of its own, so here the groups count blocks.
  const gpu_kept *kept = &script->kept[0];
  size_t layer = hidden_layer(script), group = 4 * units_of(script);
  text_append(out,
              "  const spread_kept h = {%zuUL, %zuUL, 1, 4}, keep = {%zuUL, %zuUL, 1, 4};\n"
              "  spread_back(memory, h, 4 * LEVADA_BLOCK, spread_view_of(fields + %zu, 1, 4, 4),\n"
              "              spread_view_of(hidden + %zu, 1, 4, 4), %s, keep);\n",
              kept->values[layer], group, kept->deltas[layer], group, 4 * route->outputs, hidden,
              gpu_activation_name(network_of(script), layer));
}

void gpu_spread_in_layers(gpu_script *script, const nn_route *route, size_t gradient) {
  text *out = &script->kernels;
  bool back = route->pass->kind == NN_LEARN;
  gpu_begin_kernel(script, divide_up(script->recipe->batch_size, 4), THREADS);
  declare_kept(script, out, route);
  declare(script, out, "units", back ? gradient : script->kept[0].values[hidden_layer(script)], units_of(script), 0);
  text_append(out,
              "  int first = 4 * LEVADA_BLOCK, count = min(4, BATCH_SIZE - first);\n"
              "  spread_view ends = spread_view_of(memory + spread_place(outputs, first, 0), outputs.sample, 1, "
              "count);\n"
              "  spread_view own = spread_view_of(memory + spread_place(units, first, 0), units.sample, 1, count);\n");
  text_append(out,
              back ? "  const spread_kept none = {0};\n  spread_back(memory, h, first, ends, own, NN_LINEAR, none);\n"
                   : "  LEVADA_SHARED float shared[8 * 256];\n  spread_forward(memory, own, ends, shared);\n");
  gpu_end_kernel(script);
}

void gpu_spread_step(gpu_script *script, const nn_route *route) {
  const size_t *blocks = script->learner->blocks[0];
  gpu_begin_early_kernel(script, units_of(script) * divide_up(nn_outputs(network_of(script)), 8), THREADS, 64, "");
  declare_kept(script, &script->kernels, route);
  text_append(&script->kernels,
              "  LEVADA_SHARED float shared[2 * 256];\n  step_model model = {0};\n"
              "  model.weights = %zuUL, model.means = %zuUL, model.squares = %zuUL;\n"
              "  spread_step(memory, constants, model, h, outputs, shared);\n",
              blocks[NN_WEIGHTS], blocks[NN_MEANS], blocks[NN_SQUARES]);
  gpu_end_kernel(script);
}
