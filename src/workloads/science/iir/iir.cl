// A warp filters one channel during one span, a tile of 32 RUN rows at a time, of which each thread holds RUN in a row.
// For each section, the threads find the state that their rows leave from rest, scan those states across the warp, and
// then know where they truly start.
//
// The host defines `real`, SHUFFLE, RUN, WARPS and BANK. A section has TERMS numbers: those of iir_section, then the
// transition matrices of RUN, 2 RUN, ... 16 RUN rows. States are [spans][channels][2 count].

#define THREADS (32 * WARPS)
#define TILE (32 * RUN)
#define PITCH (32 * (RUN + 1) + 32 / WARPS) // The padding keeps the threads of a warp in different banks.

// Before the spans run from rest: the first slot gets the state that the last token left.
LEVADA_KERNEL void iir_seed(LEVADA_BUFFER(real, states), LEVADA_BUFFER(real, kept), levada_u64 kept_count,
                            levada_u64 count) {
  LEVADA_OPEN(real, states);
  LEVADA_OPEN(real, kept);
  LEVADA_FOR_EACH (i, count) {
    states[i] = i < kept_count ? kept[i] : 0;
  }
}

// One level of the scan over spans: each slot gains what is left of the state that lies `gap` numbers before it.
LEVADA_KERNEL void iir_carry(LEVADA_BUFFER(real, to), LEVADA_BUFFER(real, from), LEVADA_BUFFER(real, matrix),
                             levada_u32 size, levada_u32 width, levada_u32 gap, levada_u32 count) {
  LEVADA_OPEN(real, to);
  LEVADA_OPEN(real, from);
  LEVADA_OPEN(real, matrix);
  levada_u32 i = (levada_u32)LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD;
  if (i >= count) return;
  levada_u32 own = i % width, group = i % size - own;
  real sum = 0;
  if (i >= gap)
    for (levada_u32 j = 0; j <= (own | 1); j++) sum += matrix[(group + j) * width + own] * from[i - gap - own + j];
  to[i] = from[i] + sum;
}

// Takes the state that the caller's rows leave from rest, and gives the true one before them. The first lane instead
// gets that after the whole tile.
LEVADA_FUNCTION void scan_warp(real *u, real *v, LEVADA_GLOBAL const real *power, LEVADA_LOCAL real *scratch) {
  for (int gap = 1; gap < 32; gap *= 2, power += 4) {
    real far_u = SHUFFLE(*u, (LEVADA_LANE - gap) & 31, scratch), far_v = SHUFFLE(*v, (LEVADA_LANE - gap) & 31, scratch);
    real gain_u = power[0] * far_u + power[2] * far_v, gain_v = power[1] * far_u + power[3] * far_v;
    *u += LEVADA_LANE >= gap ? gain_u : 0;
    *v += LEVADA_LANE >= gap ? gain_v : 0;
  }
  *u = SHUFFLE(*u, (LEVADA_LANE - 1) & 31, scratch);
  *v = SHUFFLE(*v, (LEVADA_LANE - 1) & 31, scratch);
}

#define ADVANCE(input)                                                                                                 \
  {                                                                                                                    \
    real pushed = d * u + (input);                                                                                     \
    u = p * u + v;                                                                                                     \
    v = q * v + pushed;                                                                                                \
  }

// Only the thread that `leads` touches `state`. If the token ends after `ending` of the caller's rows, the state there
// goes to `kept`.
LEVADA_FUNCTION void run_section(LEVADA_GLOBAL const real *terms, real *x, real *sum, LEVADA_GLOBAL real *state,
                                 bool leads, LEVADA_GLOBAL real *kept, int ending, bool writing,
                                 LEVADA_LOCAL real *scratch) {
  real p = terms[0], q = terms[1], d = terms[2], through = terms[3], from_u = terms[4], from_v = terms[5];
  real first_u = leads ? state[0] : 0, first_v = leads ? state[1] : 0, u = 0, v = 0;
#pragma unroll
  for (int i = 0; i < RUN; i++) ADVANCE(x[i])
  u += terms[6] * first_u + terms[8] * first_v;
  v += terms[7] * first_u + terms[9] * first_v;
  scan_warp(&u, &v, terms + 6, scratch);
  if (leads) state[0] = u, state[1] = v;
  if (LEVADA_LANE != 0) first_u = u, first_v = v;
  if (ending) {
    u = first_u, v = first_v;
#pragma unroll
    for (int i = 0; i < RUN; i++)
      if (i < ending) ADVANCE(x[i])
    kept[0] = u, kept[1] = v;
  }
  if (BANK && !writing) return;
  u = first_u, v = first_v;
#pragma unroll
  for (int i = 0; i < RUN; i++) {
    real y = from_v * v + (from_u * u + (BANK ? sum[i] : through * x[i]));
    ADVANCE(x[i])
    if (BANK)
      sum[i] = y;
    else
      x[i] = y;
  }
}

// Advances the states of the first `lanes` pairs of span and channel, and writes `out` and `kept` if it is `writing`.
// `out` may be `in`. To reach memory, the threads of `abreast` warps interleave, as neighbouring channels do.
LEVADA_KERNEL_OF(THREADS)
void iir_spans(LEVADA_BUFFER(real, out), LEVADA_BUFFER(real, in), LEVADA_BUFFER(real, states),
               LEVADA_BUFFER(real, kept), LEVADA_BUFFER(real, sections), int count, real through, int channels,
               int rows, int span_rows, int lanes, int abreast, int writing) {
  LEVADA_OPEN(real, out);
  LEVADA_OPEN(real, in);
  LEVADA_OPEN(real, states);
  LEVADA_OPEN(real, kept);
  LEVADA_OPEN(real, sections);
  LEVADA_SHARED real tile[WARPS * PITCH];
  LEVADA_SHARED real scratch[THREADS];
  int warp = LEVADA_THREAD / 32, lane = LEVADA_BLOCK * WARPS + warp;
  int own_left = lane < lanes ? rows - lane / channels * span_rows - LEVADA_LANE * RUN : 0;
  int own_place = warp * PITCH + LEVADA_LANE * (RUN + 1);
  states += (levada_u64)(lane < lanes ? lane : 0) * 2 * count;
  kept += (levada_u64)(lane % channels) * 2 * count;

  int served = warp / abreast * abreast + LEVADA_THREAD % abreast, moved = LEVADA_BLOCK * WARPS + served;
  int row = LEVADA_THREAD / abreast % 32, first_row = moved < lanes ? moved / channels * span_rows + row : rows;
  int moved_place = served * PITCH + row + row / RUN;
  for (int done = 0; done < span_rows; done += TILE) {
    int moved_left = rows - first_row - done;
    levada_u64 at = (levada_u64)(first_row + done) * channels + moved % channels, stride = (levada_u64)32 * channels;
    real x[RUN], sum[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) x[i] = 32 * i < moved_left ? in[at + i * stride] : 0;
#pragma unroll
    for (int i = 0; i < RUN; i++) tile[moved_place + i * (32 + 32 / RUN)] = x[i];
    LEVADA_BARRIER();
#pragma unroll
    for (int i = 0; i < RUN; i++) x[i] = tile[own_place + i], sum[i] = through * x[i];
    int left = own_left - done, ending = writing && left > 0 && left <= RUN ? left : 0;
    for (int k = 0; k < count; k++)
      run_section(sections + k * TERMS, x, sum, states + 2 * k, LEVADA_LANE == 0 && lane < lanes, kept + 2 * k, ending,
                  writing, scratch);
#pragma unroll
    for (int i = 0; i < RUN; i++) tile[own_place + i] = BANK ? sum[i] : x[i];
    LEVADA_BARRIER();
#pragma unroll
    for (int i = 0; i < RUN; i++)
      if (writing && 32 * i < moved_left) out[at + i * stride] = tile[moved_place + i * (32 + 32 / RUN)];
  }
}
