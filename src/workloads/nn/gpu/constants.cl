// The settings that kernels take as an argument, so that changing one needs no compiling.
#define NN_CONSTANT_MODELS 4
typedef struct nn_constants {
  nn_schedule schedule;
  float numbers[NN_MAX_NUMBERS];
  float tau[NN_CONSTANT_MODELS], max_norm[NN_CONSTANT_MODELS];
} nn_constants;
