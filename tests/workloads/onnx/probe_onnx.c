// probe_onnx MODEL FOLDER INPUT.pb...: lowers a model, checks the net against its contract and prints it as JSON.
// Unless FOLDER is "-", it also runs the plain layers and writes each output there, as N.bin.
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/tensors.h"
#include "workloads/onnx/model.h"

#include <jansson.h>
#include <stdlib.h>

enum { MOST_INPUTS = 64 };

static void require(bool truth, const char *what) {
  if (truth) return;
  fprintf(stderr, "the net breaks its contract: %s\n", what);
  abort();
}

static void check_contract(const nn_net *net) {
  enum { WRITTEN = 1, READ = 2, GIVEN_OUT = 4 };
  char *marks = calloc(net->value_count + 1, 1);
  for (size_t i = 0; i < net->input_count; i++)
    if (net->inputs[i].value != NN_ABSENT) marks[net->inputs[i].value] = WRITTEN | GIVEN_OUT;
  for (const nn_layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
    bool varies = false;
    for (const uint32_t *input = layer->inputs; input < layer->inputs + layer->input_count; input++) {
      if (*input == NN_ABSENT || net->values[*input].constant) continue;
      require(marks[*input] & WRITTEN, "a value is read before it is written");
      marks[*input] |= READ;
      varies = true;
    }
    const nn_value *output = &net->values[layer->output];
    require(varies, "a layer reads only constants");
    require(!marks[layer->output] && !output->constant, "a value is written twice");
    require(output->count == nn_layer_elements(layer) && output->count > 0, "an output has the wrong size");
    require(output->type == layer->output_type, "an output has the wrong type");
    marks[layer->output] = WRITTEN;
  }
  for (const nn_terminal *output = net->outputs; output < net->outputs + net->output_count; output++) {
    if (output->value == NN_ABSENT || net->values[output->value].constant) continue;
    require((marks[output->value] & ~READ) == WRITTEN, "an output has no value of its own");
    marks[output->value] |= GIVEN_OUT;
  }
  for (size_t i = 0; i < net->value_count; i++) require(marks[i] != WRITTEN, "a value is never used");
  free(marks);
}

static const char *kind_of(const nn_layer *layer) {
  static const char *const kinds[] = {"convolution", "pool", "product", "map", "reduce", "norm", "gather", "concat"};
  return layer->kind == NN_MAP && layer->map.op == NN_COPY && !layer->curve.kind ? "copy" : kinds[layer->kind];
}

// The most values that are alive between two layers.
static size_t widest_cut(const nn_net *net) {
  bool *alive = calloc(net->value_count + 1, sizeof *alive);
  size_t count = 0, most = 0;
  for (size_t i = net->layer_count; i-- > 0;) {
    const nn_layer *layer = &net->layers[i];
    count -= alive[layer->output];
    for (const uint32_t *input = layer->inputs; input < layer->inputs + layer->input_count; input++)
      if (*input != NN_ABSENT && !net->values[*input].constant && !alive[*input]) alive[*input] = true, count++;
    if (count > most) most = count;
  }
  free(alive);
  return most;
}

static void print_net(const onnx_lowered *lowered) {
  const nn_net *net = &lowered->net;
  json_t *layers = json_array(), *outputs = json_array();
  for (size_t i = 0; i < net->layer_count; i++) json_array_append_new(layers, json_string(kind_of(&net->layers[i])));
  for (const nn_terminal *output = net->outputs; output < net->outputs + net->output_count; output++) {
    json_t *sizes = json_array();
    for (size_t i = 0; i < output->shape.rank; i++) json_array_append_new(sizes, json_integer(output->shape.sizes[i]));
    json_array_append_new(outputs,
                          json_pack("[so]", output->boolean ? "BOOL" : dtype_name(output->shape.dtype), sizes));
  }
  json_t *report = json_pack("{sososbsbsI}", "layers", layers, "outputs", outputs, "separable", lowered->separable,
                             "used_values", lowered->used_values, "widest_cut", (json_int_t)widest_cut(net));
  json_dumpf(report, stdout, 0);
  json_decref(report);
}

static levada_status compute(const nn_net *net, const void **data, void **owned, const char *folder,
                             levada_error *error) {
  for (const nn_layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
    const void *inputs[NN_MAX_INPUTS] = {0};
    for (size_t i = 0; i < layer->input_count; i++)
      if (layer->inputs[i] != NN_ABSENT) inputs[i] = data[layer->inputs[i]];
    data[layer->output] = owned[layer->output] = calloc(nn_layer_elements(layer), nn_type_bytes(layer->output_type));
    if (!owned[layer->output]) return fail_memory(error, layer->name);
    TRY(nn_layer_compute(layer, inputs, owned[layer->output], error));
  }
  for (size_t i = 0; i < net->output_count; i++) {
    size_t size_bytes;
    char path[4096];
    snprintf(path, sizeof path, "%s/%zu.bin", folder, i);
    shape_bytes(&net->outputs[i].shape, &size_bytes);
    FILE *stream = fopen(path, "wbe");
    require(stream, "the folder cannot be written");
    if (size_bytes) fwrite(data[net->outputs[i].value], 1, size_bytes, stream);
    fclose(stream);
  }
  return LEVADA_OK;
}

static levada_status run(const nn_net *net, const onnx_feed *feeds, const char *folder, levada_error *error) {
  const void **data = calloc(net->value_count + 1, sizeof *data);
  void **owned = calloc(net->value_count + 1, sizeof *owned);
  for (size_t i = 0; i < net->value_count; i++) data[i] = net->values[i].constant;
  for (size_t i = 0; i < net->input_count; i++)
    if (net->inputs[i].value != NN_ABSENT) data[net->inputs[i].value] = feeds[i].values;
  levada_status status = compute(net, data, owned, folder, error);
  for (size_t i = 0; i < net->value_count; i++) free(owned[i]);
  free(owned);
  free(data);
  return status;
}

static levada_status probe(onnx_model *model, const char *folder, char **paths, onnx_feed *feeds, levada_error *error) {
  for (size_t i = 0; onnx_model_input(model, i); i++) {
    if (!paths[i] || i == MOST_INPUTS) return levada_fail(error, LEVADA_INVALID, "input %zu was not given", i);
    onnx_tensor read;
    TRY(onnx_tensor_read(paths[i], &read, error));
    feeds[i] = (onnx_feed){read.shape, read.data};
  }
  const onnx_lowered *lowered;
  TRY(onnx_model_lower(model, feeds, &lowered, error));
  check_contract(&lowered->net);
  print_net(lowered);
  return strcmp(folder, "-") == 0 ? LEVADA_OK : run(&lowered->net, feeds, folder, error);
}

int main(int count, char **arguments) {
  if (count < 3) return 2;
  onnx_model *model;
  onnx_feed feeds[MOST_INPUTS] = {0};
  levada_error error;
  levada_status status = onnx_model_open(arguments[1], &model, &error);
  if (status == LEVADA_OK) status = probe(model, arguments[2], arguments + 3, feeds, &error);
  if (status != LEVADA_OK) fprintf(stderr, "%s\n", error.message);
  for (size_t i = 0; i < MOST_INPUTS; i++) free((void *)feeds[i].values);
  onnx_model_close(model);
  return status != LEVADA_OK;
}
