// The functions of lanes.h, for a file that has defined the types `real`, `reals` and `indices`, and REALS(name) as
// the name of a function of `reals`.

#define INLINE static inline __attribute__((always_inline))

// Four vectors hide the latency of the recursion, and a tile of them stays in the first cache.
enum { LANES = sizeof(reals) / sizeof(real), VECTORS = 4, BUNDLE = VECTORS * LANES, TILE_ROWS = 64 };

typedef union tile {
  reals vectors[TILE_ROWS][VECTORS];
  real lanes[TILE_ROWS][BUNDLE];
} tile;

typedef enum section_use { CHAIN, ADD, STATE_ONLY } section_use;

INLINE void run_section(const iir_section *s, real *state, const tile *from, tile *to, size_t rows, section_use use) {
  reals p = REALS(of)((real)s->p), q = REALS(of)((real)s->q), d = REALS(of)((real)s->d);
  reals through = REALS(of)((real)s->through), from_u = REALS(of)((real)s->from_u), from_v = REALS(of)((real)s->from_v);
  reals u[VECTORS], v[VECTORS];
  for (size_t i = 0; i < VECTORS; i++) {
    u[i] = REALS(load)(state + i * LANES);
    v[i] = REALS(load)(state + BUNDLE + i * LANES);
  }
  for (size_t row = 0; row < rows; row++)
    for (size_t i = 0; i < VECTORS; i++) {
      reals x = from->vectors[row][i], pushed = REALS(fma)(d, u[i], x);
      if (use != STATE_ONLY) {
        reals y = use == ADD ? to->vectors[row][i] : through * x;
        to->vectors[row][i] = REALS(fma)(from_v, v[i], REALS(fma)(from_u, u[i], y));
      }
      u[i] = REALS(fma)(p, u[i], v[i]);
      v[i] = REALS(fma)(q, v[i], pushed);
    }
  for (size_t i = 0; i < VECTORS; i++) {
    REALS(store)(state + i * LANES, u[i]);
    REALS(store)(state + BUNDLE + i * LANES, v[i]);
  }
}

// Returns the tile that holds the output.
static tile *run_stage(const iir_round *round, real *states, tile *x, tile *sum, size_t rows) {
  const iir_stage *stage = &round->stage;
  bool bank = round->problem->bank;
  if (bank && round->out) {
    double through = round->problem->direct;
    for (size_t k = 0; k < stage->count; k++) through += stage->sections[k].through;
    for (size_t row = 0; row < rows; row++)
      for (size_t i = 0; i < VECTORS; i++) sum->vectors[row][i] = x->vectors[row][i] * (real)through;
  }
  for (size_t k = 0; k < stage->count; k++) {
    const iir_section *section = &stage->sections[k];
    real *state = states + 2 * k * BUNDLE;
    if (!round->out && (bank || k + 1 == stage->count))
      run_section(section, state, x, NULL, rows, STATE_ONLY);
    else if (bank)
      run_section(section, state, x, sum, rows, ADD);
    else
      run_section(section, state, x, x, rows, CHAIN);
  }
  return bank ? sum : x;
}

// Moves `width` neighbouring lanes between the signal and a tile.
INLINE void move_rows(real *signal, size_t channels, tile *held, size_t lane, size_t width, size_t rows, bool out) {
  for (size_t row = 0; row < rows; row++) {
    real *there = signal + row * channels, *here = &held->lanes[row][lane];
    memcpy(out ? there : here, out ? here : there, width * sizeof(real));
  }
}

// Alternates groups of `width` lanes of two vectors, from the lane `first` of each.
INLINE reals interleave(reals a, reals b, size_t width, size_t first) {
  indices from;
#pragma GCC unroll 16
  for (size_t i = 0; i < LANES; i++) from[i] = first + i / (2 * width) * width + i % width + i / width % 2 * LANES;
#ifdef __clang__
  reals mixed;
  for (size_t i = 0; i < LANES; i++) mixed[i] = from[i] < LANES ? a[from[i]] : b[from[i] - LANES];
  return mixed;
#else
  return __builtin_shuffle(a, b, from);
#endif
}

// Of a square whose elements are groups of `width` lanes.
INLINE void transpose(reals *square, size_t width) {
  size_t side = LANES / width;
#pragma GCC unroll 4
  for (int level = 0; level < __builtin_ctzl(side); level++) {
    reals next[LANES];
#pragma GCC unroll 16
    for (size_t i = 0; i < side; i++)
      next[i] = interleave(square[i / 2], square[i / 2 + side / 2], width, i % 2 * LANES / 2);
#pragma GCC unroll 16
    for (size_t i = 0; i < side; i++) square[i] = next[i];
  }
}

// Moves a whole tile when a vector holds several rows of the signal, and so several spans of the tile.
INLINE void move_narrow(real *signal, size_t channels, size_t span_rows, tile *held, bool out) {
  size_t side = LANES / channels;
  for (size_t vector = 0; side && vector < VECTORS; vector++)
    for (size_t row = 0; row < TILE_ROWS; row += side) {
      real *there = signal + (vector * side * span_rows + row) * channels;
      reals square[LANES];
#pragma GCC unroll 16
      for (size_t i = 0; i < side; i++) {
        square[i] = out ? held->vectors[row + i][vector] : REALS(load)(there + i * span_rows * channels);
        __builtin_prefetch(there + (i * span_rows + TILE_ROWS) * channels, 0, 2);
      }
      transpose(square, channels);
#pragma GCC unroll 16
      for (size_t i = 0; i < side; i++) {
        if (out)
          REALS(store)(there + i * span_rows * channels, square[i]);
        else
          held->vectors[row + i][vector] = square[i];
      }
    }
}

INLINE void move_tile(const iir_round *round, size_t bundle, size_t first_row, size_t rows, tile *held, bool out) {
  size_t channels = round->problem->channels, span = bundle * BUNDLE / channels, channel = bundle * BUNDLE % channels;
  real *signal = out ? round->out : (real *)round->in;
  if (channels <= 4 && LANES % channels == 0 && rows == TILE_ROWS && span + BUNDLE / channels <= round->spans) {
    real *at = signal + (span * round->span_rows + first_row) * channels;
    if (channels == 1)
      move_narrow(at, 1, round->span_rows, held, out);
    else if (channels == 2)
      move_narrow(at, 2, round->span_rows, held, out);
    else
      move_narrow(at, 4, round->span_rows, held, out);
    return;
  }
  for (size_t lane = 0, width; lane < BUNDLE && span < round->spans; lane += width) {
    real *at = signal + (span * round->span_rows + first_row) * channels + channel;
    size_t most = channels - channel < BUNDLE - lane ? channels - channel : BUNDLE - lane;
    if (most == BUNDLE)
      move_rows(at, channels, held, lane, width = BUNDLE, rows, out);
    else if (most >= LANES)
      move_rows(at, channels, held, lane, width = LANES, rows, out);
    else if (most >= 4)
      move_rows(at, channels, held, lane, width = 4, rows, out);
    else if (most >= 2)
      move_rows(at, channels, held, lane, width = 2, rows, out);
    else
      move_rows(at, channels, held, lane, width = 1, rows, out);
    channel += width;
    if (channel == channels) channel = 0, span++;
  }
}

static void run(void *context, size_t bundle) {
  const iir_round *round = context;
  size_t state_count = 2 * round->stage.count * BUNDLE;
  real *states = (real *)round->states + bundle * state_count;
  bool partial = (bundle + 1) * BUNDLE > round->spans * round->problem->channels;
  if (!round->out) memset(states, 0, state_count * sizeof *states);
  tile x, sum;
  for (size_t row = round->skipped_rows; row < round->span_rows; row += TILE_ROWS) {
    size_t rows = round->span_rows - row < TILE_ROWS ? round->span_rows - row : TILE_ROWS;
    if (partial) memset(&x, 0, rows * sizeof x.lanes[0]);
    move_tile(round, bundle, row, rows, &x, false);
    tile *y = run_stage(round, states, &x, &sum, rows);
    if (round->out) move_tile(round, bundle, row, rows, y, true);
  }
}

// Its states are BUNDLE apart.
static real *lane_state(const iir_round *round, size_t span, size_t channel) {
  size_t lane = span * round->problem->channels + channel;
  return (real *)round->states + lane / BUNDLE * 2 * round->stage.count * BUNDLE + lane % BUNDLE;
}

INLINE void carry_lane(real *state, double *kept, const double *matrix, size_t count, size_t width) {
  for (size_t group = 0; group < count; group += width) {
    double next[2 * IIR_MOST_CHAINED];
    for (size_t to = 0; to < width; to++) {
      next[to] = state[(group + to) * BUNDLE];
      state[(group + to) * BUNDLE] = (real)kept[group + to];
    }
    for (size_t from = group; matrix && from < group + width; from++)
      for (size_t to = 0; to < width; to++) next[to] += matrix[from * width + to] * kept[from];
    for (size_t to = 0; to < width; to++) kept[group + to] = next[to];
  }
}

static void carry(const iir_round *round, const double *matrix, double *kept) {
  size_t count = 2 * round->stage.count, width = round->stage.width;
  for (size_t span = 0; span < round->spans; span++)
    for (size_t channel = 0; channel < round->problem->channels; channel++) {
      real *state = lane_state(round, span, channel);
      if (width == 2)
        carry_lane(state, kept + channel * count, matrix, count, 2);
      else
        carry_lane(state, kept + channel * count, matrix, count, width);
    }
}

static void keep(const iir_round *round, double *kept) {
  for (size_t channel = 0; channel < round->problem->channels; channel++) {
    const real *state = lane_state(round, round->spans - 1, channel);
    for (size_t i = 0; i < 2 * round->stage.count; i++) *kept++ = state[i * BUNDLE];
  }
}
