// The settings that kernels take as an argument, so that changing one needs no compiling.
#define NN_CONSTANT_MODELS 12
typedef struct nn_constants {
  nn_schedule schedule;
  levada_u64 key;
  float numbers[NN_MAX_NUMBERS];
  float tau[NN_CONSTANT_MODELS], max_norm[NN_CONSTANT_MODELS];
} nn_constants;
