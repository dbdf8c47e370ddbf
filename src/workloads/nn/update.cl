// What one update looks like on every device: a batch, a sample of it, the schedules and the optimiser's constants.

#define NN_MAX_FIELDS 32
#define NN_MAX_NUMBERS 12
#define NN_MAX_LOSSES 4
#define NN_LOSS_LANES 32

// A batch token starts with this, in NN_HEADER_FLOATS floats; its samples follow, one row each.
#define NN_HEADER_FLOATS 16
typedef struct nn_header {
  levada_u64 clock;        // What the schedules run on.
  levada_u64 clock_before; // The clock of the batch before.
} nn_header;

// The memory that holds samples, where the device tells kinds of memory apart.
#ifndef NN_SAMPLE_MEMORY
#define NN_SAMPLE_MEMORY
#endif

// One sample's fields, as an algorithm's functions see them.
typedef struct nn_sample {
  NN_SAMPLE_MEMORY float *values;
  int stride;
  float share; // 1 / batch size: the factor between a sample's gradient and that of the mean loss.
  float numbers[NN_MAX_NUMBERS];
  int starts[NN_MAX_FIELDS + 1];
  const void *context; // The pass's, on the CPU.
} nn_sample;

#define NN_AT(sample, field, index) ((sample)->values[((sample)->starts[field] + (index)) * (sample)->stride])
#define NN_WIDTH(sample, field) ((sample)->starts[(field) + 1] - (sample)->starts[field])

typedef struct nn_schedule {
  float learning_rate;
  levada_u64 falls_until; // The clock at which a linearly falling rate reaches 0; 0 for a constant rate.
  // Each time that the clock passes a multiple of the interval, targets move a share `tau` towards their networks.
  levada_u64 follow_interval; // 0: never.
  float follow_tau;
  float epsilon; // Adam's; 0 for NN_EPSILON.
} nn_schedule;

// How far the targets move before this batch. Their networks stood still since the last one, so the moves combine.
LEVADA_FUNCTION float nn_follow_share(nn_schedule schedule, nn_header header) {
  if (schedule.follow_interval == 0) return 0.0f;
  levada_u64 moves = header.clock / schedule.follow_interval - header.clock_before / schedule.follow_interval;
  if (moves == 0) return 0.0f;
  if (moves == 1 || schedule.follow_tau == 1.0f) return schedule.follow_tau;
  return -expm1f((float)moves * log1pf(-schedule.follow_tau));
}

LEVADA_FUNCTION float nn_learning_rate(nn_schedule schedule, levada_u64 clock) {
  if (schedule.falls_until == 0) return schedule.learning_rate;
  if (clock >= schedule.falls_until) return 0.0f;
  return schedule.learning_rate * ((float)(schedule.falls_until - clock) / (float)schedule.falls_until);
}

// Adam, with PyTorch's defaults: weight -= step * mean / (sqrt(square) * root + epsilon).
#define NN_KEEP_MEAN 0.9f
#define NN_TAKE_MEAN 0.1f
#define NN_KEEP_SQUARE 0.999f
#define NN_TAKE_SQUARE 0.001f
#define NN_EPSILON 1e-8f

typedef struct nn_update {
  levada_u64 number, clock; // The first update is number 1.
  levada_u64 turn;          // Updates made before it at this clock.
  float step, root;         // Adam's.
} nn_update;

// A learner's counters, in its device's memory.
typedef struct nn_status {
  levada_u64 updates; // Finished ones.
  nn_update current;  // The latest that began.
  levada_u64 opened;  // Updates whose first phase is over; kept by an accelerator alone.
  levada_u64 failed_update, failed_clock;
  float loss_sums[NN_MAX_LOSSES][NN_LOSS_LANES]; // Of the updates' mean losses, in parts that need no barrier.
  levada_u32 failure;                            // Sticky: once it is set, no weight is written again.
} nn_status;

// Values of `failure`, to which the number of the loss or the model is added.
#define NN_LOSS_FAILED 0x100
#define NN_GRADIENT_FAILED 0x200

// The update as the optimiser of a model sees it that steps only in every `period`th.
LEVADA_FUNCTION nn_update nn_update_at_period(nn_update update, nn_schedule schedule, levada_u64 period) {
  levada_u64 steps = update.number / period;
  update.step = nn_learning_rate(schedule, update.clock) / -expm1f((float)steps * -0.105360516f); // log(0.9)
  update.root = 1.0f / sqrtf(-expm1f((float)steps * -0.00100050033f));                            // log(0.999)
  if (schedule.epsilon == 0.0f) return update;
  update.step *= NN_EPSILON / schedule.epsilon; // Scaling both has the effect of another epsilon.
  update.root *= NN_EPSILON / schedule.epsilon;
  return update;
}

LEVADA_FUNCTION nn_update nn_update_after(levada_u64 number, levada_u64 turn, nn_schedule schedule, nn_header header) {
  nn_update update = {number + 1, header.clock, header.clock == header.clock_before ? turn + 1 : 0, 0.0f, 0.0f};
  return nn_update_at_period(update, schedule, 1);
}

// Position `sample * width + i` of this stream gives float `i` of a field of random numbers.
LEVADA_FUNCTION levada_u64 nn_draw_key(levada_u64 key, levada_u64 update, int field) {
  return random_bits(key, update * NN_MAX_FIELDS + field);
}

LEVADA_FUNCTION void nn_record_failure(LEVADA_GLOBAL nn_status *status, levada_u32 cause, levada_u64 update,
                                       levada_u64 clock) {
  if (status->failure != 0) return;
  status->failed_update = update;
  status->failed_clock = clock;
  status->failure = cause;
}

// The factor that PyTorch's clip_grad_norm_ applies.
LEVADA_FUNCTION float nn_clip_scale(float squares, float max_norm) {
  return fminf(1.0f, max_norm / (sqrtf(squares) + 1e-6f));
}
