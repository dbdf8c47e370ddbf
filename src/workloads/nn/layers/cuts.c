// Every layer starts as a block, and the cheapest two neighbours are joined until few enough are left.
#include "workloads/nn/layers/cuts.h"

#include "engine/base/error.h"
#include "workloads/nn/layers/block.h"
#include "workloads/nn/layers/method.h"

#include <math.h>
#include <stdlib.h>

enum { OPERATIONS_PER_BYTE = 4 };

double nn_layer_effort(const nn_net *net, const nn_layer *layer) {
  double bytes = (double)nn_value_bytes(&net->values[layer->output]);
  for (size_t i = 0; i < layer->input_count; i++)
    if (layer->inputs[i] != NN_ABSENT) bytes += (double)nn_value_bytes(&net->values[layer->inputs[i]]);
  return nn_layer_flops(layer) + OPERATIONS_PER_BYTE * bytes;
}

static bool list_once(nn_border *border, uint32_t value) {
  for (size_t i = 0; i < border->count; i++)
    if (border->values[i] == value) return true;
  if (border->count == LEVADA_MAX_PORTS) return false;
  border->values[border->count++] = value;
  return true;
}

bool nn_cuts_border(const nn_cuts *cuts, const nn_net *net, size_t first, size_t end, nn_border *out_border) {
  out_border->count = 0;
  for (const nn_layer *layer = net->layers + first; layer < net->layers + end; layer++)
    for (size_t i = 0; i < layer->input_count; i++) {
      uint32_t value = layer->inputs[i];
      bool enters = value != NN_ABSENT && !net->values[value].constant && cuts->lives[value].written <= first;
      if (enters && !list_once(out_border, value)) return false;
    }
  out_border->input_count = out_border->count;
  for (const nn_layer *layer = net->layers + first; layer < net->layers + end; layer++)
    if (cuts->lives[layer->output].last_read > end && !list_once(out_border, layer->output)) return false;
  return true;
}

// The place before a layer, and the block that starts there.
typedef struct seam {
  double crossing_bytes;
  double effort;
  bool accelerated;
  size_t before; // Where the previous block starts.
  double price;  // Of joining the two; infinite where that cannot be done.
} seam;

typedef struct joiner {
  const nn_net *net;
  nn_cuts *cuts;
  seam *seams;
  size_t *cheapest; // A tournament of the seams: node i has the winner of nodes 2i and 2i + 1, and the leaves follow.
  double effort;
} joiner;

static void set_price(joiner *j, size_t at, double price) {
  j->seams[at].price = price;
  for (size_t node = (j->net->layer_count + at) / 2; node; node /= 2) {
    size_t left = j->cheapest[2 * node], right = j->cheapest[2 * node + 1];
    j->cheapest[node] = j->seams[right].price < j->seams[left].price ? right : left;
  }
}

static double price_of(const joiner *j, size_t at) {
  const seam *here = &j->seams[at], *before = &j->seams[here->before], *after = &j->seams[j->cuts->ends[at]];
  nn_border border;
  if (!nn_cuts_border(j->cuts, j->net, here->before, j->cuts->ends[at], &border)) return INFINITY;
  // Keeping layers from the accelerator is the last resort.
  if (here->accelerated != before->accelerated) return j->effort + (here->accelerated ? here : before)->effort;
  // A cut that more crosses than its neighbours is worth less.
  double narrowest = fmin(before->crossing_bytes, after->crossing_bytes);
  return (before->effort + here->effort) * fmax(0.4, fmin(1, narrowest / here->crossing_bytes));
}

static void reprice(joiner *j, size_t at) {
  if (at > 0 && at < j->net->layer_count) set_price(j, at, price_of(j, at));
}

static void join(joiner *j, size_t at) {
  size_t first = j->seams[at].before, end = j->cuts->ends[at];
  j->seams[first].effort += j->seams[at].effort;
  j->seams[first].accelerated &= j->seams[at].accelerated;
  j->seams[end].before = first;
  j->cuts->ends[first] = end;
  set_price(j, at, INFINITY);
  reprice(j, first);
  reprice(j, end);
}

static void survey(joiner *j) {
  const nn_net *net = j->net;
  for (size_t value = 0; value < net->value_count; value++) {
    nn_life life = j->cuts->lives[value];
    if (net->values[value].constant || life.last_read <= life.written) continue;
    j->seams[life.written].crossing_bytes += (double)nn_value_bytes(&net->values[value]);
    j->seams[life.last_read].crossing_bytes -= (double)nn_value_bytes(&net->values[value]);
  }
  for (size_t at = 0; at < net->layer_count; at++) {
    seam *here = &j->seams[at];
    here[1].crossing_bytes += here->crossing_bytes;
    here[1].before = at;
    here->effort = nn_layer_effort(net, &net->layers[at]);
    here->accelerated = nn_on_gpu.takes(&net->layers[at]);
    here->price = INFINITY;
    j->cheapest[net->layer_count + at] = at;
    j->effort += here->effort;
  }
  for (size_t at = 0; at < net->layer_count; at++) reprice(j, at);
}

static levada_status join_down(nn_cuts *cuts, const nn_net *net, size_t most, levada_error *error) {
  size_t count = net->layer_count;
  joiner j = {net, cuts, calloc(count + 2, sizeof *j.seams), calloc(2 * count, sizeof *j.cheapest)};
  bool ready = j.seams && j.cheapest;
  if (ready) survey(&j);
  for (; ready && count > most && j.seams[j.cheapest[1]].price < INFINITY; count--) join(&j, j.cheapest[1]);
  free(j.seams);
  free(j.cheapest);
  return ready ? LEVADA_OK : fail_memory(error, "a network's blocks");
}

levada_status nn_cuts_init(nn_cuts *cuts, const nn_net *net, size_t most, levada_error *error) {
  *cuts = (nn_cuts){calloc(net->value_count + 1, sizeof *cuts->lives), calloc(net->layer_count + 1, sizeof(size_t))};
  if (!cuts->lives || !cuts->ends) return fail_memory(error, "a network's blocks");
  for (size_t at = 0; at < net->layer_count; at++) {
    const nn_layer *layer = &net->layers[at];
    cuts->ends[at] = cuts->lives[layer->output].written = at + 1;
    for (size_t i = 0; i < layer->input_count; i++)
      if (layer->inputs[i] != NN_ABSENT) cuts->lives[layer->inputs[i]].last_read = at + 1;
  }
  for (size_t i = 0; i < net->output_count; i++)
    if (net->outputs[i].value != NN_ABSENT) cuts->lives[net->outputs[i].value].last_read = net->layer_count + 1;
  return net->layer_count > most ? join_down(cuts, net, most, error) : LEVADA_OK;
}

void nn_cuts_deinit(nn_cuts *cuts) {
  free(cuts->lives);
  free(cuts->ends);
}
