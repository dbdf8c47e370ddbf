// How far an accelerator may round the products of a network that learns.
#ifndef LEVADA_NN_PRECISION_H
#define LEVADA_NN_PRECISION_H

typedef enum nn_precision { NN_FP32, NN_TF32, NN_BF16 } nn_precision;

#endif
