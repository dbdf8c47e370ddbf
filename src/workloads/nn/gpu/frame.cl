// What every generated kernel of a learner has in common. The generator defines the capitals that are not defined here.

#ifdef HAS_RESULTS
#define RESULTS_PARAMETER , LEVADA_BUFFER(float, results)
#else
#define RESULTS_PARAMETER
#endif
#define PARAMETERS                                                                                                     \
  LEVADA_BUFFER(float, memory), LEVADA_BUFFER(const float, batch), nn_constants constants RESULTS_PARAMETER
#define OPEN_PARAMETERS                                                                                                \
  LEVADA_OPEN(float, memory);                                                                                          \
  LEVADA_OPEN(const float, batch)
#define STATUS ((LEVADA_GLOBAL nn_status *)memory)
#define HEADER (*(LEVADA_GLOBAL const nn_header *)batch)

// Safe before joining, since only an update's first launch writes `current`.
LEVADA_FUNCTION nn_update next_update(LEVADA_GLOBAL float *memory, LEVADA_GLOBAL const float *batch,
                                      nn_constants constants) {
  return nn_update_after(READ_FRESH(STATUS->current.number), constants.schedule, READ_FRESH(HEADER.clock));
}

LEVADA_FUNCTION nn_sample make_sample(NN_SAMPLE_MEMORY float *values, int stride, nn_constants constants) {
  nn_sample sample = {values, stride, 1.0f / BATCH_SIZE, {0.0f}, {FIELD_STARTS}};
#pragma unroll
  for (int i = 0; i < NN_MAX_NUMBERS; i++) sample.numbers[i] = constants.numbers[i];
  return sample;
}

// Keeps one sample's loss for the step to add up, and raises the failure flag before that step can write a weight.
LEVADA_FUNCTION void keep_loss(LEVADA_GLOBAL float *memory, LEVADA_GLOBAL const float *batch, levada_u64 place,
                               int number, float loss) {
  memory[place] = loss;
  if (!isfinite(loss)) nn_record_failure(STATUS, NN_LOSS_FAILED + number, STATUS->updates + 1, HEADER.clock);
}
