// What a convolution shares with the code that computes it on one kind of device.
#ifndef LEVADA_NN_CONV_METHOD_H
#define LEVADA_NN_CONV_METHOD_H

#include "workloads/nn/conv/conv.h"

// A layer's three products, each named after the operand that it writes from the other two.
typedef enum conv_pass { CONV_OUTPUT, CONV_WEIGHTS, CONV_INPUT, CONV_PASSES } conv_pass;

typedef struct conv_method {
  levada_status (*create)(nn_conv *conv, levada_error *error); // Sets `state`, and `library` if it uses one.
  void (*destroy)(void *state);
  levada_status (*forward)(nn_conv *conv, const nn_conv_arrays *values, levada_error *error);
  levada_status (*backward)(nn_conv *conv, const nn_conv_arrays *values, const nn_conv_arrays *gradients,
                            levada_error *error);
} conv_method;

struct nn_conv {
  nn_conv_shape shape; // A dense layer's picture and kernel are 1 by 1.
  nn_conv_options options;
  bool dense;
  conv_pass passes; // It needs those before this one.
  const conv_method *method;
  const char *library;
  void *state;
};

extern const conv_method conv_on_cpu, conv_on_gpu;

// The environment variable `name` may give a library's file, or "none". Null when it is unset or empty.
const char *conv_library_choice(const char *name);

#endif
