// An algorithm, written once for all devices: its networks, the fields of a sample, and a list of passes over them.
#ifndef LEVADA_NN_RECIPE_H
#define LEVADA_NN_RECIPE_H

#include "engine/base/portable.h"
#include "workloads/nn/network.h"

#include "workloads/nn/update.cl"

enum { NN_MAX_MODELS = 4, NN_MAX_PASSES = 32, NN_NO_LOSS = -1, NN_NO_RESULT = -1 };

// A network that learns, and its target.
typedef struct nn_model {
  nn_network network;
  const char *name, *target_name; // Prefixes of the saved tensors.
  bool clips;                     // Whether the gradient's norm is capped at `max_norm`.
  float max_norm;
  float tau;  // How far the target moves after each step.
  bool duels; // Its outputs are advantages and then a value, which an export folds into one layer of Q-values.
} nn_model;

// A model remembers its latest pass alone, which must be NN_FORWARD when a backward pass follows.
typedef enum nn_pass_kind {
  NN_END,
  NN_FORWARD,  // The network reads from field `from` on, for as many fields as it has inputs, and writes field `to`.
  NN_TARGET,   // The same through the target.
  NN_SAMPLE,   // Calls `function` on each sample.
  NN_BACKWARD, // From the outputs' gradient in `from`, writes to `to` the gradient of input field `input`.
  NN_LEARN,    // From the outputs' gradient in `from`, takes one optimiser step. An update ends with one.
} nn_pass_kind;

// Returns the sample's loss, or 0 if it computes none.
typedef float nn_function(const nn_sample *sample);

typedef struct nn_pass {
  nn_pass_kind kind;
  size_t model;
  int from, to, input;
  bool independent; // This forward pass would give the same result first in its phase.
  nn_function *function;
  const char *function_name;
  int loss;            // The number of the loss that `function` returns, or NN_NO_LOSS.
  const void *context; // For `function`.
} nn_pass;

#define NN_CALL(name, loss_number) .kind = NN_SAMPLE, .function = (name), .function_name = #name, .loss = (loss_number)

typedef struct nn_recipe {
  nn_model models[NN_MAX_MODELS];
  size_t model_count;
  nn_pass passes[NN_MAX_PASSES]; // Ends with NN_END.
  const char *sources[2];        // The text of the passes' functions, for accelerators.
  const char *loss_names[NN_MAX_LOSSES];
  size_t batch_size;
  size_t batch_width; // The first floats of a sample come from the batch, and the passes write the rest.
  size_t field_count;
  int result;       // A field of one float that the function of loss 0 writes and an update hands out, or NN_NO_RESULT.
  nn_sample sample; // Its `starts`, `numbers` and `share`.
  nn_schedule schedule;
  bool tf32;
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

// A phase is a run of passes that ends with NN_LEARN: samples are independent up to there. Returns that last pass.
const nn_pass *nn_phase_end(const nn_pass *first);

// The forward pass that `backward` goes back through, and the one that follows `forward` (null if none does).
const nn_pass *nn_forward_of(const nn_pass *backward);
const nn_pass *nn_backward_of(const nn_pass *forward);

#endif
