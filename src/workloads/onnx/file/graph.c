#include "workloads/onnx/file/graph.h"

#include "engine/base/error.h"

#include <stdlib.h>
#include <string.h>

const char *onnx_node_name(const onnx_node *node) {
  const Onnx__NodeProto *proto = node->proto;
  return *onnx_text(proto->name) ? proto->name : proto->n_output ? proto->output[0] : "";
}

levada_status onnx_blame_node(const onnx_graph *graph, const onnx_node *node, levada_error *error) {
  return levada_fail(error, error->status, "%s: node '%.200s' (%.60s): %s", graph->file.path, onnx_node_name(node),
                     onnx_text(node->proto->op_type), error->message);
}

static levada_status blame(const onnx_graph *graph, const char *kind, const char *name, levada_error *error) {
  return levada_fail(error, error->status, "%s: %s '%.200s': %s", graph->file.path, kind, name, error->message);
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const onnx_slot *)a)->name, ((const onnx_slot *)b)->name);
}

static uint32_t find_slot(const onnx_graph *graph, const char *name) {
  const onnx_slot *found = bsearch(&(onnx_slot){name}, graph->slots, graph->slot_count, sizeof *found, by_name);
  return found ? (uint32_t)(found - graph->slots) : NN_ABSENT;
}

static void add_slot(onnx_graph *graph, const char *name, const Onnx__TensorProto *initializer, uint32_t writer) {
  if (*onnx_text(name)) graph->slots[graph->slot_count++] = (onnx_slot){name, initializer, writer};
}

// Only an input and its initializer may share a name.
static levada_status name_slots(onnx_graph *graph, levada_error *error) {
  const Onnx__GraphProto *proto = graph->proto;
  for (size_t i = 0; i < proto->n_input; i++) add_slot(graph, proto->input[i]->name, NULL, NN_ABSENT);
  for (size_t i = 0; i < proto->n_initializer; i++)
    add_slot(graph, proto->initializer[i]->name, proto->initializer[i], NN_ABSENT);
  for (uint32_t n = 0; n < proto->n_node; n++) {
    graph->nodes[n].proto = proto->node[n];
    for (size_t i = 0; i < proto->node[n]->n_output; i++) add_slot(graph, proto->node[n]->output[i], NULL, n);
  }
  qsort(graph->slots, graph->slot_count, sizeof *graph->slots, by_name);
  size_t kept = 0;
  for (size_t i = 0; i < graph->slot_count; i++) {
    onnx_slot slot = graph->slots[i];
    if (kept == 0 || by_name(&graph->slots[kept - 1], &slot) != 0) {
      graph->slots[kept++] = slot;
      continue;
    }
    onnx_slot *twin = &graph->slots[kept - 1];
    uint32_t writer = slot.writer != NN_ABSENT ? slot.writer : twin->writer;
    if (writer != NN_ABSENT || !slot.initializer == !twin->initializer) {
      levada_fail(error, LEVADA_INVALID, "two tensors are named '%.200s'", slot.name);
      return writer != NN_ABSENT ? onnx_blame_node(graph, &(onnx_node){proto->node[writer]}, error)
                                 : blame(graph, "tensor", slot.name, error);
    }
    if (slot.initializer) *twin = slot;
  }
  graph->slot_count = kept;
  return LEVADA_OK;
}

static levada_status link_slots(onnx_graph *graph, levada_error *error) {
  uint32_t *link = graph->links;
  for (size_t n = 0; n < graph->proto->n_node; n++) {
    onnx_node *node = &graph->nodes[n];
    node->inputs = link;
    for (size_t i = 0; i < node->proto->n_input; i++, link++) {
      const char *name = node->proto->input[i];
      if ((*link = find_slot(graph, name)) != NN_ABSENT || !*name) continue;
      levada_fail(error, LEVADA_INVALID, "it reads '%.200s', which is no input, initializer or node's output", name);
      return onnx_blame_node(graph, node, error);
    }
    node->outputs = link;
    for (size_t i = 0; i < node->proto->n_output; i++) *link++ = find_slot(graph, node->proto->output[i]);
  }
  for (size_t i = 0; i < graph->proto->n_output; i++) {
    const char *name = onnx_text(graph->proto->output[i]->name);
    if ((graph->output_slots[i] = find_slot(graph, name)) != NN_ABSENT) continue;
    levada_fail(error, LEVADA_INVALID, "no node writes it");
    return blame(graph, "output", name, error);
  }
  return LEVADA_OK;
}

static bool node_needs(const void *context, uint32_t item, size_t index, uint32_t *out_needed) {
  const onnx_graph *graph = context;
  const onnx_node *node = &graph->nodes[item];
  if (index >= node->proto->n_input) return false;
  *out_needed = node->inputs[index] == NN_ABSENT ? NN_ABSENT : graph->slots[node->inputs[index]].writer;
  return true;
}

static levada_status sort_nodes(onnx_graph *graph, levada_error *error) {
  const Onnx__GraphProto *proto = graph->proto;
  if (!onnx_order_init(&graph->order, proto->n_node, node_needs, graph)) return fail_memory(error, graph->file.path);
  uint32_t looped = NN_ABSENT;
  for (size_t i = 0; i < proto->n_output && looped == NN_ABSENT; i++)
    looped = onnx_order_add(&graph->order, graph->slots[graph->output_slots[i]].writer);
  size_t live = graph->order.count;
  for (uint32_t n = 0; n < proto->n_node && looped == NN_ABSENT; n++) looped = onnx_order_add(&graph->order, n);
  if (looped != NN_ABSENT) {
    levada_fail(error, LEVADA_INVALID, "it lies on a cycle, so that it needs its own output");
    return onnx_blame_node(graph, &graph->nodes[looped], error);
  }
  graph->order.count = live;
  for (uint32_t place = 0; place < live; place++) {
    const onnx_node *node = &graph->nodes[graph->order.items[place]];
    for (size_t i = 0; i < node->proto->n_input; i++)
      if (node->inputs[i] != NN_ABSENT) graph->slots[node->inputs[i]].last_use = place + 1;
  }
  for (size_t i = 0; i < proto->n_output; i++) graph->slots[graph->output_slots[i]].last_use = UINT32_MAX;
  return LEVADA_OK;
}

static levada_status check_header(onnx_graph *graph, levada_error *error) {
  const Onnx__ModelProto *model = (const Onnx__ModelProto *)graph->file.message;
  const char *path = graph->file.path;
  for (size_t i = 0; i < model->n_opset_import; i++) {
    const char *domain = onnx_text(model->opset_import[i]->domain);
    if (!*domain || strcmp(domain, "ai.onnx") == 0) graph->opset = model->opset_import[i]->version;
  }
  if (model->n_opset_import == 0)
    return levada_fail(error, LEVADA_INVALID, "%s names no opset: it is cut off, or is not an ONNX model", path);
  if (graph->opset > ONNX_LAST_OPSET)
    return levada_fail(error, LEVADA_INVALID, "%s: opset %lld is not supported: export it for one from 7 to %d", path,
                       (long long)graph->opset, ONNX_LAST_OPSET);
  if (graph->proto->n_node > ONNX_MOST_NODES)
    return levada_fail(error, LEVADA_INVALID, "%s has %zu nodes, and the most is %d", path, graph->proto->n_node,
                       ONNX_MOST_NODES);
  if (graph->proto->n_sparse_initializer)
    return levada_fail(error, LEVADA_INVALID, "%s: a sparse initializer is not supported", path);
  if (graph->proto->n_output == 0) return levada_fail(error, LEVADA_INVALID, "%s has no output", path);
  return LEVADA_OK;
}

levada_status onnx_graph_init(onnx_graph *graph, const char *path, levada_error *error) {
  *graph = (onnx_graph){0};
  TRY(onnx_file_init(&graph->file, path, &onnx__model_proto__descriptor, error));
  const Onnx__GraphProto *proto = graph->proto = ((const Onnx__ModelProto *)graph->file.message)->graph;
  if (!proto)
    return levada_fail(error, LEVADA_INVALID, "%s has no graph: it is cut off, or is not an ONNX model", path);
  TRY(check_header(graph, error));
  size_t read = 0, written = 0;
  for (size_t n = 0; n < proto->n_node; n++) read += proto->node[n]->n_input, written += proto->node[n]->n_output;
  graph->slots = calloc(proto->n_input + proto->n_initializer + written + 1, sizeof *graph->slots);
  graph->nodes = calloc(proto->n_node + 1, sizeof *graph->nodes);
  graph->inputs = calloc(proto->n_input + 1, sizeof *graph->inputs);
  graph->links = calloc(read + written + proto->n_input + proto->n_output + 1, sizeof *graph->links);
  if (!graph->slots || !graph->nodes || !graph->inputs || !graph->links) return fail_memory(error, path);
  graph->input_slots = graph->links + read + written;
  graph->output_slots = graph->input_slots + proto->n_input;
  TRY(name_slots(graph, error));
  TRY(link_slots(graph, error));
  return sort_nodes(graph, error);
}

void onnx_graph_deinit(onnx_graph *graph) {
  onnx_file_deinit(&graph->file);
  onnx_order_deinit(&graph->order);
  free(graph->slots);
  free(graph->nodes);
  free(graph->inputs);
  free(graph->links);
}

static levada_status read_type(const Onnx__TypeProto *type, onnx_input *input, levada_error *error) {
  switch (type ? type->value_case : ONNX__TYPE_PROTO__VALUE__NOT_SET) {
  case ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE:
    return onnx_type_from(type->tensor_type->elem_type, &input->shape.dtype, &input->boolean, error);
  case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
    return levada_fail(error, LEVADA_INVALID, "type sequence is not supported");
  case ONNX__TYPE_PROTO__VALUE_MAP_TYPE: return levada_fail(error, LEVADA_INVALID, "type map is not supported");
  case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE:
    return levada_fail(error, LEVADA_INVALID, "type optional is not supported");
  default: return levada_fail(error, LEVADA_INVALID, "its type is not that of a dense tensor");
  }
}

// Exporters also write -1 for a size that they do not know.
static levada_status read_input(const Onnx__ValueInfoProto *proto, onnx_input *input, levada_error *error) {
  input->name = proto->name;
  TRY(read_type(proto->type, input, error));
  const Onnx__TensorShapeProto *shape = proto->type->tensor_type->shape;
  input->ranked = shape != NULL;
  if (!shape) return LEVADA_OK;
  int64_t sizes[LEVADA_MAX_RANK] = {0};
  for (size_t i = 0; i < shape->n_dim && i < LEVADA_MAX_RANK; i++) {
    const Onnx__TensorShapeProto__Dimension *size = shape->dim[i];
    if (size->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM)
      input->symbols[i] = size->dim_param;
    else if (size->value_case != ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE || size->dim_value == -1)
      input->symbols[i] = "";
    else
      sizes[i] = size->dim_value;
  }
  return onnx_shape_from(sizes, shape->n_dim, &input->shape, error);
}

static levada_status check_initializer(onnx_graph *graph, const onnx_slot *slot, levada_error *error) {
  levada_shape shape = {0};
  bool boolean;
  if (onnx_stored_check(&graph->file, slot->initializer, &shape, &boolean, error) == LEVADA_OK) {
    graph->stored_bytes += onnx_shape_count(&shape) * nn_type_bytes(shape.dtype);
    return LEVADA_OK;
  }
  if (slot->last_use == UINT32_MAX) return blame(graph, "initializer", slot->name, error);
  levada_fail(error, error->status, "initializer '%.200s': %s", slot->name, error->message);
  return onnx_blame_node(graph, &graph->nodes[graph->order.items[slot->last_use - 1]], error);
}

levada_status onnx_graph_check_tensors(onnx_graph *graph, levada_error *error) {
  const Onnx__GraphProto *proto = graph->proto;
  for (size_t i = 0; i < proto->n_input; i++) {
    uint32_t slot = find_slot(graph, onnx_text(proto->input[i]->name));
    if (slot == NN_ABSENT) return levada_fail(error, LEVADA_INVALID, "%s: input %zu has no name", graph->file.path, i);
    if (graph->slots[slot].initializer) continue;
    graph->input_slots[graph->input_count] = slot;
    if (read_input(proto->input[i], &graph->inputs[graph->input_count++], error) != LEVADA_OK)
      return blame(graph, "input", proto->input[i]->name, error);
  }
  for (size_t i = 0; i < proto->n_output; i++)
    if (onnx_declared_type(proto->output[i]) && read_type(proto->output[i]->type, &(onnx_input){0}, error) != LEVADA_OK)
      return blame(graph, "output", proto->output[i]->name, error);
  for (size_t i = 0; i < graph->slot_count; i++)
    if (graph->slots[i].initializer && graph->slots[i].last_use) TRY(check_initializer(graph, &graph->slots[i], error));
  return LEVADA_OK;
}

bool onnx_declared_type(const Onnx__ValueInfoProto *value) {
  const Onnx__TypeProto *type = value->type;
  if (!type || type->value_case == ONNX__TYPE_PROTO__VALUE__NOT_SET) return false;
  return type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE || type->tensor_type->elem_type != 0;
}
