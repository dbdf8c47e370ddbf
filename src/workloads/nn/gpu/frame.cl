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
  nn_header header = {READ_FRESH(HEADER.clock), READ_FRESH(HEADER.clock_before)};
  return nn_update_after(READ_FRESH(STATUS->current.number), READ_FRESH(STATUS->current.turn), constants.schedule,
                         header);
}

// Launches are recorded, so those of a phase that is not due are made all the same, and their results are dropped. On
// a GPU they end at once; PoCL cannot return before a barrier.
#define DUE(period) ((period) == 1 || READ_FRESH(STATUS->current.number) % (period) == 0)
#ifdef ENDS_EARLY
#define END_UNLESS_DUE(period)                                                                                         \
  if (!DUE(period)) {                                                                                                  \
    JOIN();                                                                                                            \
    return;                                                                                                            \
  }
#else
#define END_UNLESS_DUE(period)
#endif

LEVADA_FUNCTION nn_sample make_sample(NN_SAMPLE_MEMORY float *values, int stride, nn_constants constants) {
  nn_sample sample = {values, stride, 1.0f / BATCH_SIZE, {0.0f}, {FIELD_STARTS}};
#pragma unroll
  for (int i = 0; i < NN_MAX_NUMBERS; i++) sample.numbers[i] = constants.numbers[i];
  return sample;
}

// Keeps one sample's loss for the step to add up, and raises the failure flag before that step can write a weight.
// `opens` is set in the first phase.
LEVADA_FUNCTION void keep_loss(LEVADA_GLOBAL float *memory, LEVADA_GLOBAL const float *batch, levada_u64 place,
                               int number, bool opens, levada_u64 period, float loss) {
  memory[place] = loss;
  if (!isfinite(loss) && DUE(period))
    nn_record_failure(STATUS, NN_LOSS_FAILED + number, opens ? STATUS->opened + 1 : STATUS->current.number,
                      HEADER.clock);
}
