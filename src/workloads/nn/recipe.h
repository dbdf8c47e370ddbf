// An algorithm, written once for all devices: its networks, the fields of a sample, and a list of passes over them.
#ifndef LEVADA_NN_RECIPE_H
#define LEVADA_NN_RECIPE_H

#include "engine/base/random.h"
#include "workloads/nn/network.h"
#include "workloads/nn/precision.h"

#include "workloads/nn/update.cl"

enum { NN_MAX_MODELS = 12, NN_MAX_PASSES = 32, NN_NO_LOSS = -1, NN_NO_RESULT = -1 };

// A network that learns, and its target. One with no inputs and no hidden layer is a vector of plain parameters: a
// forward pass copies them to a field, and they learn from the gradient of that.
typedef struct nn_model {
  nn_network network;
  const char *name, *target_name; // Prefixes of the saved tensors. Without a `target_name` it has no target.
  bool
      clips; // Whether the gradient's norm, over all the models of a step that this one leads, is capped at `max_norm`.
  float max_norm;
  float tau;  // How far the target moves after a step.
  bool duels; // Its outputs are advantages and then a value, which an export folds into one layer of Q-values.
  // Above 1, the target moves only when the update's number, or else its turn (update.cl), is a multiple of this.
  uint64_t move_period;
  bool moves_by_turn;
  bool unexported; // It belongs to the learner's state, and not to the policy.
  float initial;   // The first value of plain parameters, or of a spread's table.
} nn_model;

// A model remembers its latest pass alone, which must be an NN_FORWARD of the same models when a backward pass follows.
// No forward pass or draw may write a field that holds a gradient, which must stay zero past the batch's end.
typedef enum nn_pass_kind {
  NN_END,
  NN_FORWARD,  // The network reads from field `from` on, for as many fields as it has inputs, and writes field `to`.
  NN_TARGET,   // The same through the target.
  NN_SAMPLE,   // Calls `function` on each sample.
  NN_BACKWARD, // From the outputs' gradient in `from`, writes to `to` the gradient of input field `input`.
  NN_LEARN,    // From the outputs' gradient in `from`, takes an optimiser step. Several in a row make one step.
  NN_DRAW,     // Fills field `to` with standard normal numbers, fixed by the seed, the update and the batch's row.
} nn_pass_kind;

// Returns the sample's loss, or 0 if it computes none.
typedef float nn_function(const nn_sample *sample);

typedef struct nn_pass {
  nn_pass_kind kind;
  size_t model;
  int from, to, input;
  bool independent; // This forward pass or draw would give the same result first in its phase.
  nn_function *function;
  const char *function_name;
  int loss;            // The number of the loss that `function` returns, or NN_NO_LOSS.
  const void *context; // For `function`.
  // The pass also takes this many models after `model`, all of one shape. They read the same inputs, and each has its
  // own part, in order, of the fields of outputs and gradients.
  size_t twins;
  // Above 1 on the last pass of a phase but the first: the phase runs only when the update's number is a multiple of
  // this, and its optimiser counts those updates alone. No later phase may read what it writes.
  uint64_t period;
  // This forward pass would give the same result beside its model's latest one, which is in the first phase, has no
  // backward pass, and like it has no twins.
  bool rides;
} nn_pass;

static inline bool nn_goes_forward(const nn_pass *pass) { return pass->kind == NN_FORWARD || pass->kind == NN_TARGET; }

#define NN_CALL(name, loss_number) .kind = NN_SAMPLE, .function = (name), .function_name = #name, .loss = (loss_number)

typedef struct nn_recipe {
  nn_model models[NN_MAX_MODELS];
  size_t model_count;
  nn_pass passes[NN_MAX_PASSES]; // Ends with NN_END.
  const char *sources[5];        // The text of the passes' functions, for accelerators; any may be null.
  // For messages, and for the log's columns after "train/". Anything whose mean is wanted can be a loss.
  const char *loss_names[NN_MAX_LOSSES], *loss_columns[NN_MAX_LOSSES];
  size_t batch_size;
  size_t batch_width; // The first floats of a sample come from the batch, and the passes write the rest.
  size_t field_count;
  int result;       // A field of one float that the function of loss 0 writes and an update hands out, or NN_NO_RESULT.
  nn_sample sample; // Its `starts`, `numbers` and `share`.
  nn_schedule schedule;
  nn_precision precision;
} nn_recipe;

// Lays out `field_count` fields of the given widths, of which the first `batch_fields` come from the batch.
void nn_recipe_set_fields(nn_recipe *recipe, size_t batch_size, const size_t *widths, size_t field_count,
                          size_t batch_fields);

static inline size_t nn_field_start(const nn_recipe *recipe, int field) { return (size_t)recipe->sample.starts[field]; }
static inline size_t nn_field_width(const nn_recipe *recipe, int field) {
  return (size_t)NN_WIDTH(&recipe->sample, field);
}
static inline size_t nn_sample_floats(const nn_recipe *recipe) {
  return nn_field_start(recipe, (int)recipe->field_count);
}

// The size of a batch token.
size_t nn_batch_floats(size_t batch_size, size_t batch_width);

// A phase is a run of passes that ends with an optimiser step, as an update does: samples are independent up to there.
// These return the step's first pass and its last.
const nn_pass *nn_phase_step(const nn_pass *first);
const nn_pass *nn_phase_end(const nn_pass *first);

// At least 1. `pass` is any of the phase's.
uint64_t nn_phase_period(const nn_pass *pass);

// How many of the first `updates` updates add to a loss.
uint64_t nn_loss_count(const nn_recipe *recipe, size_t loss, uint64_t updates);

// The forward pass that `backward` goes back through, and the one that follows `forward` (null if none does).
const nn_pass *nn_forward_of(const nn_pass *backward);
const nn_pass *nn_backward_of(const nn_pass *forward);

// One model's share of a pass. Places count floats in a sample.
typedef struct nn_route {
  const nn_pass *pass;
  size_t model;
  size_t inputs, outputs;   // Of the network. Going back, `outputs` holds their gradient.
  size_t column, width, to; // For NN_BACKWARD: which of the inputs get a gradient, and where.
} nn_route;

// `twin` is from 0 to the pass's `twins`.
nn_route nn_route_of(const nn_recipe *recipe, const nn_pass *pass, size_t twin);

// The optimiser step of a phase.
typedef struct nn_step {
  size_t count;
  nn_route routes[NN_MAX_MODELS];
  uint64_t period;
} nn_step;

nn_step nn_step_of(const nn_recipe *recipe, const nn_pass *first);

#endif
