// A small convolutional network with random weights, as an ONNX file and as plain loops.
#ifndef LEVADA_BENCH_CONVNET_H
#define LEVADA_BENCH_CONVNET_H

#include <levada/status.h>

enum { CONVNET_CHANNELS = 3, CONVNET_SIDE = 32, CONVNET_LAYERS = 5 };
enum { CONVNET_INPUTS = CONVNET_CHANNELS * CONVNET_SIDE * CONVNET_SIDE, CONVNET_OUTPUTS = 8 * 8 * 8 };

// Starts as `{0}`.
typedef struct convnet {
  float *weights[CONVNET_LAYERS]; // Each layer's are followed by its biases.
  double *values[2];
} convnet;

levada_status convnet_init(convnet *self, levada_error *error);
void convnet_deinit(convnet *self);

// Its input has a batch of any size, and its output is called "features".
levada_status convnet_write(const convnet *self, const char *path, levada_error *error);
void convnet_compute(const convnet *self, const float picture[CONVNET_INPUTS], double out_features[CONVNET_OUTPUTS]);

#endif
