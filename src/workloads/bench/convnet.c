#include "workloads/bench/convnet.h"

#include "engine/base/error.h"
#include "engine/base/file.h"

#include <levada/random.h>

#include <math.h>
#include <onnx.pb-c.h>
#include <stdlib.h>

enum { IR_VERSION = 7, OPSET = 13, MOST_VALUES = 32 * CONVNET_SIDE * CONVNET_SIDE };

// Each is padded by half its window, and followed by a ReLU.
static const struct layer {
  int64_t outputs, inputs, window, stride;
} layers[CONVNET_LAYERS] = {
    {32, CONVNET_CHANNELS, 3, 1}, {64, 32, 3, 2}, {64, 64, 3, 1}, {128, 64, 3, 2}, {8, 128, 1, 1}};

static int64_t fan_in(const struct layer *layer) { return layer->inputs * layer->window * layer->window; }

levada_status convnet_init(convnet *self, levada_error *error) {
  levada_random random = levada_random_start(1, 0);
  for (size_t i = 0; i < CONVNET_LAYERS; i++) {
    size_t count = (size_t)((fan_in(&layers[i]) + 1) * layers[i].outputs);
    self->weights[i] = calloc(count, sizeof(float));
    if (!self->weights[i]) return fail_memory(error, "a network");
    double reach = sqrt(6.0 / (double)fan_in(&layers[i])); // Keeps the values' size from layer to layer.
    for (size_t j = 0; j < count; j++) self->weights[i][j] = (float)levada_random_uniform(&random, -reach, reach);
  }
  for (size_t i = 0; i < 2; i++) self->values[i] = calloc(MOST_VALUES, sizeof(double));
  return self->values[0] && self->values[1] ? LEVADA_OK : fail_memory(error, "a network");
}

void convnet_deinit(convnet *self) {
  for (size_t i = 0; i < CONVNET_LAYERS; i++) free(self->weights[i]);
  for (size_t i = 0; i < 2; i++) free(self->values[i]);
}

static double convolve(const struct layer *layer, const float *weights, const double *in, int64_t side, int64_t top,
                       int64_t left) {
  double sum = 0;
  for (int64_t channel = 0; channel < layer->inputs; channel++)
    for (int64_t y = top; y < top + layer->window; y++)
      for (int64_t x = left; x < left + layer->window; x++, weights++)
        if (y >= 0 && y < side && x >= 0 && x < side) sum += *weights * in[(channel * side + y) * side + x];
  return sum;
}

void convnet_compute(const convnet *self, const float picture[CONVNET_INPUTS], double out_features[CONVNET_OUTPUTS]) {
  for (size_t i = 0; i < CONVNET_INPUTS; i++) self->values[0][i] = picture[i];
  for (int64_t i = 0, side = CONVNET_SIDE; i < CONVNET_LAYERS; side /= layers[i++].stride) {
    const struct layer *layer = &layers[i];
    const float *biases = self->weights[i] + layer->outputs * fan_in(layer);
    double *out = i + 1 == CONVNET_LAYERS ? out_features : self->values[(i + 1) % 2];
    for (int64_t channel = 0, pad = layer->window / 2; channel < layer->outputs; channel++)
      for (int64_t y = 0; y < side; y += layer->stride)
        for (int64_t x = 0; x < side; x += layer->stride)
          *out++ = fmax(0, biases[channel] + convolve(layer, self->weights[i] + channel * fan_in(layer),
                                                      self->values[i % 2], side, y - pad, x - pad));
  }
}

// A layer's messages, with all that they point to.
typedef struct layer_protos {
  char names[4][16]; // Of its weights, biases, sums and output.
  char *inputs[3], *sums, *output;
  int64_t sizes[4], pads[4], strides[2];
  Onnx__TensorProto constants[2];
  Onnx__AttributeProto attributes[2], *attribute_list[2];
  Onnx__NodeProto nodes[2];
} layer_protos;

static void describe_layer(const struct layer *layer, float *weights, char *input, layer_protos *out) {
  int64_t pad = layer->window / 2, counts[] = {layer->outputs * fan_in(layer), layer->outputs};
  *out = (layer_protos){.inputs = {input, out->names[0], out->names[1]},
                        out->names[2],
                        out->names[3],
                        {layer->outputs, layer->inputs, layer->window, layer->window},
                        {pad, pad, pad, pad},
                        {layer->stride, layer->stride}};
  for (size_t i = 0; i < 4; i++)
    snprintf(out->names[i], sizeof out->names[i], "%c%d", "wbsy"[i], (int)(layer - layers));
  if (layer == &layers[CONVNET_LAYERS - 1]) out->output = "features";
  for (size_t i = 0; i < 2; i++) {
    Onnx__TensorProto *constant = &out->constants[i];
    onnx__tensor_proto__init(constant);
    constant->name = out->names[i], constant->n_dims = i ? 1 : 4, constant->dims = out->sizes;
    constant->has_data_type = true, constant->data_type = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT;
    constant->n_float_data = (size_t)counts[i], constant->float_data = weights + (i ? counts[0] : 0);
    Onnx__AttributeProto *attribute = out->attribute_list[i] = &out->attributes[i];
    onnx__attribute_proto__init(attribute);
    attribute->has_type = true, attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS;
    attribute->name = i ? "strides" : "pads", attribute->n_ints = i ? 2 : 4,
    attribute->ints = i ? out->strides : out->pads;
    Onnx__NodeProto *node = &out->nodes[i];
    onnx__node_proto__init(node);
    node->op_type = i ? "Relu" : "Conv";
    node->n_input = i ? 1 : 3, node->input = i ? &out->sums : out->inputs;
    node->n_output = 1, node->output = i ? &out->output : &out->sums;
    node->n_attribute = i ? 0 : 2, node->attribute = out->attribute_list;
  }
}

static levada_status write_graph(Onnx__GraphProto *graph, const char *path, levada_error *error) {
  Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
  opset.has_version = true, opset.version = OPSET;
  Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
  model.has_ir_version = true, model.ir_version = IR_VERSION;
  model.n_opset_import = 1, model.opset_import = (Onnx__OperatorSetIdProto *[]){&opset};
  model.graph = graph;
  uint8_t *bytes = malloc(onnx__model_proto__get_packed_size(&model));
  if (!bytes) return fail_memory(error, path);
  levada_status status = file_write(path, bytes, onnx__model_proto__pack(&model, bytes), error);
  free(bytes);
  return status;
}

levada_status convnet_write(const convnet *self, const char *path, levada_error *error) {
  Onnx__TensorShapeProto__Dimension sizes[4], *size_list[4];
  for (size_t i = 0; i < 4; i++) {
    onnx__tensor_shape_proto__dimension__init(size_list[i] = &sizes[i]);
    sizes[i].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    sizes[i].dim_value = i == 1 ? CONVNET_CHANNELS : CONVNET_SIDE;
  }
  sizes[0].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM, sizes[0].dim_param = "batch";
  Onnx__TensorShapeProto shape = ONNX__TENSOR_SHAPE_PROTO__INIT;
  shape.n_dim = 4, shape.dim = size_list;
  Onnx__TypeProto__Tensor floats = ONNX__TYPE_PROTO__TENSOR__INIT;
  floats.has_elem_type = true, floats.elem_type = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT, floats.shape = &shape;
  Onnx__TypeProto type = ONNX__TYPE_PROTO__INIT;
  type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE, type.tensor_type = &floats;
  Onnx__ValueInfoProto input = ONNX__VALUE_INFO_PROTO__INIT, output = ONNX__VALUE_INFO_PROTO__INIT;
  input.name = output.name = "pictures", input.type = &type;

  layer_protos protos[CONVNET_LAYERS];
  Onnx__NodeProto *nodes[2 * CONVNET_LAYERS];
  Onnx__TensorProto *constants[2 * CONVNET_LAYERS];
  for (size_t i = 0; i < CONVNET_LAYERS; output.name = protos[i++].output)
    describe_layer(&layers[i], self->weights[i], output.name, &protos[i]);
  for (size_t i = 0; i < COUNT_OF(nodes); i++)
    nodes[i] = &protos[i / 2].nodes[i % 2], constants[i] = &protos[i / 2].constants[i % 2];
  Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
  graph.n_node = graph.n_initializer = COUNT_OF(nodes), graph.node = nodes, graph.initializer = constants;
  graph.n_input = graph.n_output = 1;
  graph.input = (Onnx__ValueInfoProto *[]){&input}, graph.output = (Onnx__ValueInfoProto *[]){&output};
  return write_graph(&graph, path, error);
}
