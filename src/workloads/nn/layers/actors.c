#include "workloads/nn/layers/actors.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/graph/graph.h"
#include "workloads/nn/layers/block.h"
#include "workloads/nn/layers/cuts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct nn_actors {
  nn_block **blocks;
  size_t block_count;
  const char **outputs; // The graph's own names of its ports.
};

// What is known of one of the net's values.
typedef struct route {
  const char *writer;        // "ACTOR.PORT", once there is one.
  const levada_shape *shape; // Null unless it is a terminal's.
  size_t block;              // The latest block that uses it, from 1,
  uint32_t local;            // and its number there.
} route;

typedef struct builder {
  levada_graph *graph;
  const nn_net *net;
  const nn_actor_options *options;
  nn_actors *actors;
  nn_cuts cuts;
  route *routes;
  bool flushes;
} builder;

// Denormal numbers would slow products many times over, and are lost in their sums. The choice is the whole network's,
// so that no result depends on where it is cut.
static bool may_flush(const nn_net *net) {
  bool multiplies = false;
  for (const nn_layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
    if (layer->type == LEVADA_F64 || layer->output_type == LEVADA_F64) return false;
    multiplies |= layer->kind == NN_CONVOLUTION || layer->kind == NN_PRODUCT;
  }
  return multiplies;
}

static uint32_t renumber(builder *b, nn_block *block, uint32_t value) {
  if (value == NN_ABSENT) return value;
  route *r = &b->routes[value];
  if (r->block != b->actors->block_count) {
    r->block = b->actors->block_count;
    r->local = (uint32_t)block->head.value_count++;
    block->values[r->local] = b->net->values[value];
  }
  return r->local;
}

static nn_block *create_block(builder *b, size_t first, size_t end, const nn_border *border) {
  const nn_layer *layers = b->net->layers;
  nn_block_head head = {end - first,      0,         border->input_count, border->count - border->input_count,
                        b->options->tf32, b->flushes};
  for (size_t at = first; at < end; at++) head.value_count += layers[at].input_count + 1;
  nn_block *block = b->actors->blocks[b->actors->block_count++] = nn_block_create(&head);
  if (!block) return NULL;
  block->head.value_count = 0;
  for (size_t p = 0; p < border->count; p++) {
    const nn_value *value = &block->values[renumber(b, block, border->values[p])];
    const levada_shape *shape = b->routes[border->values[p]].shape;
    block->ports[p].shape = shape ? *shape : (levada_shape){value->type, 1, {value->count}};
  }
  memcpy(block->layers, layers + first, head.layer_count * sizeof *layers);
  for (nn_layer *layer = block->layers; layer < block->layers + head.layer_count; layer++) {
    for (size_t i = 0; i < layer->input_count; i++) layer->inputs[i] = renumber(b, block, layer->inputs[i]);
    layer->output = renumber(b, block, layer->output);
  }
  return block;
}

static bool is_taken(const levada_graph *graph, const char *name) {
  for (size_t a = 0; a < graph->actor_count; a++)
    if (strcmp(graph->actors[a]->name, name) == 0) return true;
  return false;
}

// Keeps letters and digits, with one '_' for whatever parts them.
static void tidy_name(const nn_layer *layer, char *out_name) {
  static const char *const kinds[] = {"convolution", "pool", "product", "map", "reduce", "norm", "gather", "concat"};
  size_t length = 0;
  bool parted = false;
  for (const char *c = layer->name; c < layer->name + sizeof layer->name - 1 && *c; c++) {
    bool kept = (*c >= '0' && *c <= '9') || (*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z');
    if (kept && parted && length) out_name[length++] = '_';
    if (kept) out_name[length++] = *c;
    parted = !kept;
  }
  out_name[length] = '\0';
  if (!length) snprintf(out_name, sizeof layer->name, "%s", kinds[layer->kind]);
}

// After its heaviest layer, which is what a reader of a plan or a trace wants to find.
static void name_block(const builder *b, size_t first, size_t end, char out_name[static GRAPH_MAX_NAME + 1]) {
  const nn_layer *heaviest = &b->net->layers[first];
  for (const nn_layer *layer = heaviest; layer < b->net->layers + end; layer++)
    if (nn_layer_effort(b->net, layer) > nn_layer_effort(b->net, heaviest)) heaviest = layer;
  char stem[sizeof heaviest->name];
  tidy_name(heaviest, stem);
  size_t length =
      (size_t)snprintf(out_name, GRAPH_MAX_NAME + 1, "%.52s%s", b->options->prefix ? b->options->prefix : "", stem);
  for (unsigned twin = 2; is_taken(b->graph, out_name); twin++)
    snprintf(out_name + length, GRAPH_MAX_NAME + 1 - length, "-%u", twin);
}

static levada_status add_actor(levada_graph *graph, const char *name, nn_block *block, levada_error *error) {
  char digest[17];
  snprintf(digest, sizeof digest, "%016" PRIx64,
           XXH3_64bits_withSeed(block->layers, block->head.layer_count * sizeof *block->layers, block->head.tf32));
  levada_settings *settings = NULL;
  TRY(levada_settings_create(&settings, error));
  levada_status status = levada_settings_set(settings, "digest", digest, error);
  if (status == LEVADA_OK) status = levada_graph_add(graph, name, nn_block_type(block), settings, block, error);
  levada_settings_destroy(settings);
  return status;
}

static levada_status add_block(builder *b, size_t first, size_t end, levada_error *error) {
  nn_border border;
  nn_cuts_border(&b->cuts, b->net, first, end, &border);
  nn_block *block = create_block(b, first, end, &border);
  if (!block) return fail_memory(error, "a network's layers");
  char name[GRAPH_MAX_NAME + 1];
  name_block(b, first, end, name);
  TRY(add_actor(b->graph, name, block, error));
  const graph_port *ports = b->graph->actors[b->graph->actor_count - 1]->ports;
  for (size_t p = 0; p < border.count; p++) {
    route *r = &b->routes[border.values[p]];
    if (p < border.input_count)
      TRY(levada_graph_connect(b->graph, r->writer, ports[p].name, error));
    else
      r->writer = ports[p].name;
  }
  return LEVADA_OK;
}

static levada_status add_blocks(builder *b, const char *const *sources, levada_error *error) {
  const nn_net *net = b->net;
  nn_actors *actors = b->actors;
  actors->blocks = calloc(net->layer_count + 1, sizeof(nn_block *));
  actors->outputs = calloc(net->output_count + 1, sizeof *actors->outputs);
  b->routes = calloc(net->value_count + 1, sizeof *b->routes);
  if (!actors->blocks || !actors->outputs || !b->routes) return fail_memory(error, "a network's actors");
  for (size_t i = 0; i < net->input_count; i++)
    if (net->inputs[i].value != NN_ABSENT) b->routes[net->inputs[i].value] = (route){sources[i], &net->inputs[i].shape};
  for (size_t i = 0; i < net->output_count; i++)
    if (net->outputs[i].value != NN_ABSENT) b->routes[net->outputs[i].value].shape = &net->outputs[i].shape;
  TRY(nn_cuts_init(&b->cuts, net, size_max(b->options->most, 1), error));
  for (size_t first = 0; first < net->layer_count; first = b->cuts.ends[first])
    TRY(add_block(b, first, b->cuts.ends[first], error));
  for (size_t i = 0; i < net->output_count; i++)
    if (net->outputs[i].value != NN_ABSENT) actors->outputs[i] = b->routes[net->outputs[i].value].writer;
  return LEVADA_OK;
}

levada_status nn_actors_add(levada_graph *graph, const nn_net *net, const char *const *sources,
                            const nn_actor_options *options, nn_actors **out_actors, levada_error *error) {
  *out_actors = calloc(1, sizeof **out_actors);
  if (!*out_actors) return fail_memory(error, "a network's actors");
  builder b = {graph, net, options, *out_actors, .flushes = may_flush(net)};
  levada_status status = add_blocks(&b, sources, error);
  nn_cuts_deinit(&b.cuts);
  free(b.routes);
  return status;
}

void nn_actors_destroy(nn_actors *actors) {
  if (!actors) return;
  for (size_t i = 0; i < actors->block_count; i++) nn_block_destroy(actors->blocks[i]);
  free(actors->blocks);
  free(actors->outputs);
  free(actors);
}

const char *nn_actors_output(const nn_actors *actors, size_t output) { return actors->outputs[output]; }
