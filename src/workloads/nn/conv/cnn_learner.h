// Updates of a recipe whose one model is a network of nature.h. Its passes are forward ones from fields of pictures,
// one function, and the step; the batch's other fields lie together, between its two fields of pictures.
#ifndef LEVADA_NN_CONV_CNN_LEARNER_H
#define LEVADA_NN_CONV_CNN_LEARNER_H

#include "workloads/nn/backend.h"
#include "workloads/nn/conv/cnn.h"

#include "workloads/nn/conv/cnn_sample.cl"

// What both back ends have. It starts their state.
typedef struct cnn_learner {
  const nn_learner *learner;
  nn_cnn *cnn;
  nn_sample sample;    // The recipe's, with no room for the pictures.
  cnn_places places;   // Of its fields.
  const nn_pass *call; // The function's pass.
} cnn_learner;

levada_status cnn_learner_init(cnn_learner *self, nn_learner *learner, levada_error *error);
levada_status cnn_learner_refresh(nn_learner *learner, levada_error *error);

// The passes before the function, on the batch token `token`, and the gradient after it.
levada_status cnn_learner_forward(const cnn_learner *self, nn_array token, levada_error *error);
levada_status cnn_learner_backward(const cnn_learner *self, levada_error *error);

static inline nn_array cnn_learner_block(const cnn_learner *self, nn_block block) {
  return nn_array_in(self->learner->buffer, self->learner->blocks[0][block]);
}

#endif
