// Runs a recipe's updates on one device, and holds its weights, targets and optimiser there.
#ifndef LEVADA_NN_LEARNER_H
#define LEVADA_NN_LEARNER_H

#include "workloads/nn/recipe.h"

#include <levada/actor.h>

typedef struct nn_learner nn_learner;

// `recipe` must outlive the learner. Weights and NN_DRAW's numbers come from `random`, on every device. `actor` lends
// its device and its team.
levada_status nn_learner_create(const nn_recipe *recipe, levada_actor *actor, levada_random random,
                                nn_learner **out_learner, levada_error *error);
void nn_learner_destroy(nn_learner *learner);

// Makes one update from each of `count` batch tokens; an accelerator only queues them. The clock may differ from the
// one before in the first batch alone, and only if `clock_moves`. If the recipe has a result, `results` takes a
// float for each sample of each batch.
levada_status nn_learner_update(nn_learner *learner, const levada_span *batches, const levada_span *results,
                                size_t count, bool clock_moves, levada_error *error);

// The block of one model's network.
levada_memory nn_learner_weights(const nn_learner *learner, size_t model);

// The memory that it holds on the device named `device_id`.
size_t nn_learner_bytes(const nn_learner *learner, const char *device_id);

// Waits for the device, and reads the counters and losses.
levada_status nn_learner_status(nn_learner *learner, nn_status *out_status, levada_error *error);
double nn_loss_sum(const nn_status *status, size_t loss);
levada_status nn_learner_clear_losses(nn_learner *learner, levada_error *error);

// Adds the networks and their targets alone, as plain networks.
levada_status nn_learner_export(nn_learner *learner, levada_tensors *tensors, levada_error *error);

// These add the optimiser's tensors, whose names start with NN_OPTIMIZER_PREFIX.
#define NN_OPTIMIZER_PREFIX "optimizer."
levada_status nn_learner_save(nn_learner *learner, levada_tensors *tensors, levada_error *error);
levada_status nn_learner_load(nn_learner *learner, const levada_tensors *tensors, levada_error *error);

#endif
