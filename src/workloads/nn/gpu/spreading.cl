// A network's spread (spread.cl) in the learner, for rows.cl and layers.cl alike. 256 threads share a product, as 32
// parts of its sum by 8 outputs. The generator defines the capitals that start with SPREAD.

#define SPREAD_ENTRIES ((levada_u64)SPREAD_UNITS * SPREAD_OUTPUTS)
#define SPREAD_SQUARES (SPREAD_DRAWN + SPREAD_ENTRIES)

// Up to four samples, at hand.
typedef struct spread_view {
  NN_SAMPLE_MEMORY float *values;
  int sample, column, count; // Two strides, and the samples.
} spread_view;

#define SPREAD_AT(view, s, c) (view).values[(s) * (view).sample + (c) * (view).column]

// A whole batch, in groups of four samples.
typedef struct spread_kept {
  levada_u64 start, group;
  int sample, column;
} spread_kept;

LEVADA_FUNCTION levada_u64 spread_place(spread_kept kept, int sample, int column) {
  return kept.start + sample / 4 * kept.group + sample % 4 * kept.sample + column * kept.column;
}

LEVADA_FUNCTION spread_view spread_view_of(NN_SAMPLE_MEMORY float *values, int sample, int column, int count) {
  spread_view view = {values, sample, column, count};
  return view;
}

LEVADA_FUNCTION void spread_draw(LEVADA_GLOBAL float *memory, levada_u64 i, float log_std, levada_u64 key,
                                 levada_u64 update) {
  float std = nn_spread_std(log_std, SPREAD_EXPLN);
  memory[SPREAD_DRAWN + i] = nn_spread_draw(std, nn_draw_key(key, update, NN_SPREAD_FIELD), i);
  memory[SPREAD_SQUARES + i] = std * std;
}

LEVADA_FUNCTION float spread_total(LEVADA_LOCAL const float *shared) {
  float sum = 0.0f;
#pragma unroll
  for (int part = 0; part < 32; part++) sum += shared[8 * part];
  return sum;
}

// Writes the noises and the variances after the outputs. `shared` has 8 * 256 floats.
LEVADA_FUNCTION void spread_forward(LEVADA_GLOBAL const float *memory, spread_view h, spread_view outputs,
                                    LEVADA_LOCAL float *shared) {
  int t = LEVADA_THREAD;
#pragma unroll 1
  for (int first = 0; first < SPREAD_OUTPUTS; first += 8) {
    int output = first + t % 8;
    if (t < 256 && output < SPREAD_OUTPUTS) {
      float sums[8] = {0.0f};
#pragma unroll 5
      for (int unit = t / 8; unit < SPREAD_UNITS; unit += 32) {
        levada_u64 i = (levada_u64)unit * SPREAD_OUTPUTS + output;
        float drawn = READ_FRESH(memory[SPREAD_DRAWN + i]), square = READ_FRESH(memory[SPREAD_SQUARES + i]);
#pragma unroll
        for (int s = 0; s < 4; s++) {
          float x = s < h.count ? SPREAD_AT(h, s, unit) : 0.0f;
          sums[s] = fmaf(x, drawn, sums[s]), sums[4 + s] = fmaf(x * x, square, sums[4 + s]);
        }
      }
#pragma unroll
      for (int k = 0; k < 8; k++) shared[256 * k + t] = sums[k];
    }
    LEVADA_BARRIER();
    if (t < 64 && output < SPREAD_OUTPUTS && t / 8 % 4 < h.count)
      SPREAD_AT(outputs, t / 8 % 4, (1 + t / 32) * SPREAD_OUTPUTS + output) =
          spread_total(shared + t / 8 * 256 + t % 8);
    LEVADA_BARRIER();
  }
}

// Adds the spread's part to the hidden layer's `gradient`, which is from before `activation`, for the samples from
// `first` on. Unless `keep` starts at 0, the sum also goes there.
LEVADA_FUNCTION void spread_back(LEVADA_GLOBAL float *memory, spread_kept h, int first, spread_view deltas,
                                 spread_view gradient, int activation, spread_kept keep) {
  for (int i = LEVADA_THREAD; i < 4 * SPREAD_UNITS; i += LEVADA_THREADS) {
    int s = i % 4, unit = i / 4;
    if (s >= deltas.count) continue;
    float x = READ_FRESH(memory[spread_place(h, first + s, unit)]), of_x = 0.0f, of_square = 0.0f;
    levada_u64 row = (levada_u64)unit * SPREAD_OUTPUTS;
#pragma unroll 8
    for (int k = 0; k < SPREAD_OUTPUTS; k++) {
      of_x = fmaf(READ_FRESH(memory[SPREAD_DRAWN + row + k]), SPREAD_AT(deltas, s, SPREAD_OUTPUTS + k), of_x);
      of_square =
          fmaf(READ_FRESH(memory[SPREAD_SQUARES + row + k]), SPREAD_AT(deltas, s, 2 * SPREAD_OUTPUTS + k), of_square);
    }
    float sum = SPREAD_AT(gradient, s, unit) += deactivate(of_x + 2.0f * x * of_square, x, activation);
    if (keep.start != 0) memory[spread_place(keep, first + s, unit)] = sum;
  }
  LEVADA_BARRIER();
}

// The table's optimiser step, which then draws for the next update. A block takes 8 outputs of one unit. `shared` has
// 2 * 256 floats.
LEVADA_FUNCTION void spread_step(LEVADA_GLOBAL float *memory, nn_constants constants, step_model model, spread_kept h,
                                 spread_kept deltas, LEVADA_LOCAL float *shared) {
  int t = LEVADA_THREAD, across = (SPREAD_OUTPUTS + 7) / 8;
  int unit = LEVADA_BLOCK / across, output = LEVADA_BLOCK % across * 8 + t % 8;
  levada_u64 i = (levada_u64)unit * SPREAD_OUTPUTS + output;
  step_thread self = {0};
  self.has[0] = t < 8 && output < SPREAD_OUTPUTS;
  self.index[0] = (levada_u32)(SPREAD_TABLE + i);
  step_load_state(memory, model, &self);
  JOIN();
  step_load_status(memory, constants.schedule, 1, &self);
  float of_drawn = 0.0f, of_square = 0.0f;
#pragma unroll 8
  for (int s = t / 8; s < BATCH_SIZE && output < SPREAD_OUTPUTS; s += 32) {
    float x = memory[spread_place(h, s, unit)];
    of_drawn = fmaf(x, memory[spread_place(deltas, s, SPREAD_OUTPUTS + output)], of_drawn);
    of_square = fmaf(x * x, memory[spread_place(deltas, s, 2 * SPREAD_OUTPUTS + output)], of_square);
  }
  shared[t] = of_drawn, shared[256 + t] = of_square;
  LEVADA_BARRIER();
  if (!self.has[0]) return;
  self.gradient[0] =
      nn_spread_gradient(self.weight[0], SPREAD_EXPLN, READ_FRESH(memory[SPREAD_DRAWN + i]), spread_total(shared + t),
                         READ_FRESH(memory[SPREAD_SQUARES + i]), spread_total(shared + 256 + t));
  step_apply(memory, model, &self, 1.0f);
  spread_draw(memory, i, self.weight[0], constants.key, STATUS->current.number + 1);
}
