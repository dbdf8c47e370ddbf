// Walks a recipe's passes, and lays out their stages and channels.
#include "workloads/nn/fpga/design.h"

#include "engine/base/sizes.h"
#include "engine/device/pipeline.h"

enum { BLOCK_DEPTH = 512 }; // Of an M20K memory block at its widest.

typedef struct builder {
  fpga_design *design;
  const nn_pass *phase;
  size_t first_stage, junction; // Of the phase; the junction is its latest.
  // Networks' results that the next junction takes. Each comes from a stage of its own.
  fpga_link awaited[FPGA_MOST_STAGES];
  size_t awaited_count;
} builder;

size_t fpga_words(size_t floats) { return size_max(divide_up(floats, FPGA_WORD_FLOATS), 1); }

static size_t add_stage(builder *b, fpga_stage stage) {
  stage.phase = b->phase;
  b->design->stages[b->design->stage_count] = stage;
  return b->design->stage_count++;
}

static void join(builder *b, fpga_end from, fpga_end to, size_t floats) {
  fpga_stage *stages = b->design->stages;
  stages[to.stage].level = size_max(stages[to.stage].level, stages[from.stage].level + 1);
  b->design->links[b->design->link_count++] = (fpga_link){from, to, floats};
}

static void add_junction(builder *b, const nn_pass *pass) {
  size_t next = add_stage(b, (fpga_stage){FPGA_JUNCTION, .pass = pass});
  join(b, (fpga_end){b->junction, FPGA_FIELDS}, (fpga_end){next, FPGA_FIELDS}, nn_sample_floats(b->design->recipe));
  for (const fpga_link *link = b->awaited; link < b->awaited + b->awaited_count; link++)
    join(b, link->from, (fpga_end){next, FPGA_FIELDS, link->to.place}, link->floats);
  b->awaited_count = 0;
  b->junction = next;
}

static void await(builder *b, fpga_end from, size_t place, size_t floats) {
  b->awaited[b->awaited_count++] = (fpga_link){from, {.place = place}, floats};
}

// Networks between two junctions run side by side, so none may read what another writes.
static bool reads_awaited(const builder *b, size_t place, size_t floats) {
  for (const fpga_link *link = b->awaited; link < b->awaited + b->awaited_count; link++)
    if (link->to.place < place + floats && place < link->to.place + link->floats) return true;
  return false;
}

static const nn_network *network_of(const builder *b, const nn_route *route) {
  return &b->design->recipe->models[route->model].network;
}

static size_t add_layer(builder *b, fpga_role role, const nn_route *route, size_t layer) {
  return add_stage(b, (fpga_stage){role, .pass = route->pass, .model = route->model, .layer = layer,
                                   .matrix = network_of(b, route)->layers[layer]});
}

static void add_forward(builder *b, const nn_route *route) {
  const nn_network *network = network_of(b, route);
  if (reads_awaited(b, route->inputs, nn_inputs(network))) add_junction(b, route->pass);
  fpga_end from = {b->junction, FPGA_FIELDS, route->inputs};
  for (size_t l = 0; l < network->layer_count; l++) {
    size_t stage = add_layer(b, FPGA_FORWARD, route, l);
    join(b, from, (fpga_end){stage, FPGA_INPUTS}, network->layers[l].inputs);
    from = (fpga_end){stage, FPGA_RESULTS};
  }
  await(b, from, route->outputs, nn_outputs(network));
}

// The stage of layer 0 in the model's latest forward pass of this phase; 0 if there is none.
static size_t find_forward(const builder *b, size_t model) {
  for (size_t s = b->design->stage_count; s-- > b->first_stage;) {
    const fpga_stage *stage = &b->design->stages[s];
    if (stage->role == FPGA_FORWARD && stage->pass->kind == NN_FORWARD && stage->model == model && stage->layer == 0)
      return s;
  }
  return 0;
}

// A layer's inputs wait in one long channel from its forward stage. Its backward stage hands them on to the gradient's.
static bool add_backward(builder *b, const nn_route *route) {
  const nn_network *network = network_of(b, route);
  bool learns = route->pass->kind == NN_LEARN;
  // Plain parameters have no inputs to remember, so their forward pass may be in an earlier phase.
  bool plain = nn_inputs(network) == 0;
  size_t forward = find_forward(b, route->model);
  if (!forward && !plain) return false;
  if (learns ? b->awaited_count > 0 : reads_awaited(b, route->outputs, nn_outputs(network)))
    add_junction(b, route->pass);
  fpga_end next = {b->junction, FPGA_FIELDS, route->outputs};
  for (size_t l = network->layer_count; l-- > 0;) {
    fpga_end deltas = next, inputs = plain ? next : (fpga_end){forward + l, FPGA_INPUTS};
    if (l > 0 || !learns) {
      size_t stage = add_layer(b, FPGA_BACKWARD, route, l);
      join(b, deltas, (fpga_end){stage, FPGA_DELTAS}, network->layers[l].outputs);
      if (l > 0) join(b, inputs, (fpga_end){stage, FPGA_INPUTS}, network->layers[l].inputs);
      deltas = (fpga_end){stage, FPGA_DELTAS};
      inputs = (fpga_end){stage, FPGA_INPUTS};
      next = (fpga_end){stage, FPGA_RESULTS};
    }
    if (!learns) continue;
    size_t stage = add_layer(b, FPGA_GRADIENT, route, l);
    join(b, deltas, (fpga_end){stage, FPGA_DELTAS}, network->layers[l].outputs);
    join(b, inputs, (fpga_end){stage, FPGA_INPUTS}, network->layers[l].inputs);
  }
  if (learns) return true;
  nn_dense *matrix = &b->design->stages[next.stage].matrix;
  matrix->weights += route->column;
  matrix->inputs = route->width;
  await(b, next, route->to, route->width);
  return true;
}

static void add_optimiser(builder *b) {
  const fpga_design *design = b->design;
  size_t last = add_stage(b, (fpga_stage){FPGA_OPTIMISER});
  for (size_t s = b->first_stage; s < last; s++) {
    const fpga_stage *stage = &design->stages[s];
    for (size_t i = 0; i < stage->calls; i++) {
      size_t number = (size_t)(stage->pass + i - design->recipe->passes);
      if (stage->pass[i].kind == NN_SAMPLE && stage->pass[i].loss != NN_NO_LOSS)
        join(b, (fpga_end){s, FPGA_LOSS, number}, (fpga_end){last, FPGA_LOSS, number}, 0);
    }
    if (stage->role != FPGA_GRADIENT) continue;
    join(b, (fpga_end){s, FPGA_SQUARES}, (fpga_end){last, FPGA_SQUARES}, 0);
    join(b, (fpga_end){s, FPGA_SUMS}, (fpga_end){last, FPGA_SUMS}, 0);
  }
}

// Whether a junction, `layers` more stages and the optimiser can still be added.
static bool has_room(const builder *b, size_t layers) {
  return b->design->stage_count + layers + 2 <= FPGA_MOST_STAGES;
}

static bool add_pass(builder *b, const nn_pass *pass) {
  if (pass->kind == NN_SAMPLE || pass->kind == NN_DRAW) {
    if (!has_room(b, 0)) return false;
    if (b->awaited_count > 0) add_junction(b, pass);
    b->design->stages[b->junction].calls++;
    return true;
  }
  for (size_t twin = 0; twin <= pass->twins; twin++) {
    nn_route route = nn_route_of(b->design->recipe, pass, twin);
    size_t layers = network_of(b, &route)->layer_count;
    if (!has_room(b, pass->kind == NN_LEARN ? 2 * layers - 1 : layers)) return false;
    if (nn_goes_forward(pass))
      add_forward(b, &route);
    else if (!add_backward(b, &route))
      return false;
  }
  return true;
}

static bool add_phase(fpga_design *design, const nn_pass *first) {
  builder b = {design, first, design->stage_count};
  const nn_pass *last = nn_phase_end(first);
  if (!has_room(&b, 0)) return false;
  b.junction = add_stage(&b, (fpga_stage){FPGA_FEEDER, .pass = first});
  for (const nn_pass *pass = first; pass <= last; pass++)
    if (!add_pass(&b, pass)) return false;
  design->stages[b.junction].stores = last[1].kind != NN_END;
  add_optimiser(&b);
  return design->stage_count - b.first_stage <= PIPELINE_MOST_STAGES;
}

// A channel that passes stages by holds a sample for each of them, or they could not all be busy. It takes whole blocks
// of memory, and may as well fill them, unless a batch is less.
static void set_depths(fpga_design *design) {
  for (fpga_link *link = design->links; link < design->links + design->link_count; link++) {
    const fpga_stage *from = &design->stages[link->from.stage], *to = &design->stages[link->to.stage];
    size_t words = fpga_words(link->floats), needed = (to->level - from->level + 1) * words;
    link->depth = size_min(round_up(needed, BLOCK_DEPTH), design->recipe->batch_size * words);
    if (to->role == FPGA_OPTIMISER) link->depth = link->to.port == FPGA_SUMS ? BLOCK_DEPTH : 1;
  }
}

size_t fpga_chip_bytes(const fpga_design *design) {
  size_t words = 0;
  for (const fpga_link *link = design->links; link < design->links + design->link_count; link++)
    words += link->depth + 2 * fpga_words(link->floats); // Both ends hold a sample too.
  for (const fpga_stage *stage = design->stages; stage < design->stages + design->stage_count; stage++) {
    const fpga_tiling *tiling = &stage->tiling;
    words += tiling->rows * tiling->down * tiling->columns * tiling->across;
  }
  return words * FPGA_WORD_FLOATS * sizeof(float);
}

bool fpga_design_init(fpga_design *design, const nn_recipe *recipe) {
  design->recipe = recipe;
  design->stage_count = design->link_count = 0;
  for (const nn_model *model = recipe->models; model < recipe->models + recipe->model_count; model++)
    if (model->network.pictures.frames || model->network.spread ||
        model->network.floats > FPGA_CHIP_BYTES / sizeof(float))
      return false;
  for (const nn_pass *first = recipe->passes; first->kind != NN_END; first = nn_phase_end(first) + 1)
    if (!add_phase(design, first)) return false;
  set_depths(design);
  fpga_share_multipliers(design);
  return fpga_chip_bytes(design) <= FPGA_CHIP_BYTES;
}
