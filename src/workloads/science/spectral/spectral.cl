// The kernels of spectral clustering. spectral.h gives the layouts, and says what each operation does.

#define THIS_THREAD ((levada_i64)LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD)
#define EACH_OF_8 _Pragma("unroll") for (int b = 0; b < 8; b++)

// One thread's search. In each array, the entries of its point lie LEAF apart.
typedef struct seeker {
  LEVADA_GLOBAL const float *own;
  LEVADA_GLOBAL float *squares;
  LEVADA_GLOBAL int *nearest;
  int place, axes, last;
  float worst_square; // These two are the list's last entry.
  int worst_place;
} seeker;

LEVADA_FUNCTION int is_nearer(float square, int place, float other_square, int other_place) {
  return square < other_square || (square == other_square && place < other_place);
}

LEVADA_FUNCTION void offer(seeker *self, float square, int place) {
  if (!is_nearer(square, place, self->worst_square, self->worst_place) || place == self->place) return;
  int at = self->last;
  for (; at > 0 && is_nearer(square, place, self->squares[at - LEAF], self->nearest[at - LEAF]); at -= LEAF) {
    self->squares[at] = self->squares[at - LEAF];
    self->nearest[at] = self->nearest[at - LEAF];
  }
  self->squares[at] = square;
  self->nearest[at] = place;
  self->worst_square = self->squares[self->last];
  self->worst_place = self->nearest[self->last];
}

LEVADA_FUNCTION void scan_leaf(seeker *self, LEVADA_GLOBAL const float *points, int leaf, int count) {
  for (int lane = 0; lane < LEAF; lane += 8) {
    LEVADA_GLOBAL const float *others = points + (levada_i64)leaf * self->axes * LEAF + lane;
    float sums[8] = {0};
#pragma unroll 2
    for (int at = 0; at < self->axes * LEAF; at += LEAF) {
      LEVADA_GLOBAL const float4 *quads = (LEVADA_GLOBAL const float4 *)(others + at);
      float4 low = quads[0], high = quads[1];
      float own = self->own[at], values[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
      EACH_OF_8 sums[b] = fmaf(own - values[b], own - values[b], sums[b]);
    }
    EACH_OF_8 {
      if (leaf * LEAF + lane + b < count) offer(self, sums[b], leaf * LEAF + lane + b);
    }
  }
}

LEVADA_FUNCTION int in_reach(const seeker *self, LEVADA_GLOBAL const float *boxes, int node, int first_place) {
  LEVADA_GLOBAL const float *box = boxes + (levada_i64)node * 2 * self->axes;
  float sum = 0;
  for (int axis = 0; axis < self->axes; axis++) {
    float own = self->own[axis * LEAF], gap = fmaxf(fmaxf(box[2 * axis] - own, own - box[2 * axis + 1]), 0.0f);
    sum = fmaf(gap, gap, sum);
  }
  return is_nearer(sum, first_place, self->worst_square, self->worst_place);
}

// A thread for each point, so a warp has a leaf, and its threads take much the same way. Step 0 is that leaf, and the
// steps from 2^h up to 2^(h + 1) are the leaves under the sibling of its ancestor at height h.
LEVADA_KERNEL void spectral_search(LEVADA_BUFFER(const float, points), LEVADA_BUFFER(const float, boxes),
                                   LEVADA_BUFFER(float, squares), LEVADA_BUFFER(int, nearest), int count, int axes,
                                   int others, int span) {
  LEVADA_OPEN(const float, points);
  LEVADA_OPEN(const float, boxes);
  LEVADA_OPEN(float, squares);
  LEVADA_OPEN(int, nearest);
  int place = (int)THIS_THREAD, home = place / LEAF;
  if (place >= count) return;
  levada_i64 list = (levada_i64)home * others * LEAF + place % LEAF;
  seeker self = {points + (levada_i64)home * axes * LEAF + place % LEAF,
                 squares + list,
                 nearest + list,
                 place,
                 axes,
                 (others - 1) * LEAF,
                 3e38f,
                 0};
  for (int at = 0; at <= self.last; at += LEAF) self.squares[at] = 3e38f, self.nearest[at] = 0;
  for (int step = 0, leaf = home; step < span;) {
    scan_leaf(&self, points, leaf, count);
    step++;
    for (int level = 0; level >= 0 && step < span;) {
      int size = 1 << (31 - levada_leading_zeros(step));
      leaf = ((home ^ size) & -size) + step - size;
      level = 31 - levada_leading_zeros(step & -step);
      while (level >= 0 && leaf * LEAF < count && in_reach(&self, boxes, (span + leaf) >> level, leaf * LEAF)) level--;
      if (level >= 0) step += 1 << level;
    }
  }
}

// A thread for each entry of `out`.
LEVADA_KERNEL void spectral_multiply(LEVADA_BUFFER(const int, starts), LEVADA_BUFFER(const int, columns),
                                     LEVADA_BUFFER(const float, weights), LEVADA_BUFFER(const double, scales),
                                     LEVADA_BUFFER(double, out), LEVADA_BUFFER(const double, x),
                                     LEVADA_BUFFER(const double, y), LEVADA_BUFFER(const double, shifts), int rows,
                                     int width, int shifted, double matrix_factor, double x_factor, double y_factor) {
  LEVADA_OPEN(const int, starts);
  LEVADA_OPEN(const int, columns);
  LEVADA_OPEN(const float, weights);
  LEVADA_OPEN(const double, scales);
  LEVADA_OPEN(double, out);
  LEVADA_OPEN(const double, x);
  LEVADA_OPEN(const double, y);
  LEVADA_OPEN(const double, shifts);
  levada_i64 entry = THIS_THREAD, row = entry / width, column = entry % width;
  if (row >= rows) return;
  double sum = 0;
  int end = starts[row + 1];
#pragma unroll 4
  for (int at = starts[row]; at < end; at++) sum += weights[at] * x[(levada_i64)columns[at] * width + column];
  sum *= matrix_factor * scales[row];
  if (x_factor != 0) sum += x_factor * x[entry];
  if (y_factor != 0) sum += y_factor * y[entry];
  if (shifted) sum -= shifts[column] * x[entry];
  out[entry] = sum;
}

// A thread for each chunk of rows, each four columns on the left and each column on the right.
LEVADA_KERNEL void spectral_project(LEVADA_BUFFER(const double, vectors), LEVADA_BUFFER(const double, images),
                                    LEVADA_BUFFER(const double, degrees), LEVADA_BUFFER(double, sums), int rows,
                                    int width, int chunks) {
  LEVADA_OPEN(const double, vectors);
  LEVADA_OPEN(const double, images);
  LEVADA_OPEN(const double, degrees);
  LEVADA_OPEN(double, sums);
  int side = 3 * width, thread = (int)THIS_THREAD, b = thread % side, a = thread / side * 4 % side;
  levada_i64 chunk = thread / (side * side / 4), block = (levada_i64)rows * width;
  if (chunk >= chunks) return;
  levada_i64 left = a / width * block + a % width, right = b / width * block + b % width;
  levada_i64 end = a <= b ? rows * (chunk + 1) / chunks : 0;
  double masses[4] = {0}, stiffnesses[4] = {0};
#pragma unroll 4
  for (levada_i64 row = rows * chunk / chunks; row < end; row++) {
    double vector = vectors[right + row * width] * degrees[row], image = images[right + row * width] * degrees[row];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      masses[i] += vectors[left + row * width + i] * vector;
      stiffnesses[i] += vectors[left + row * width + i] * image;
    }
  }
#pragma unroll
  for (int i = 0; i < 4; i++) {
    sums[(2 * chunk * side + a + i) * side + b] = masses[i];
    sums[((2 * chunk + 1) * side + a + i) * side + b] = stiffnesses[i];
  }
}

// Adds the other chunks to the first.
LEVADA_KERNEL void spectral_gather(LEVADA_BUFFER(double, sums), int count, int chunks) {
  LEVADA_OPEN(double, sums);
  levada_i64 entry = THIS_THREAD;
  if (entry >= count) return;
  double sum = 0;
#pragma unroll 16
  for (int chunk = 0; chunk < chunks; chunk++) sum += sums[(levada_i64)chunk * count + entry];
  sums[entry] = sum;
}

// A thread for each entry of a block.
LEVADA_KERNEL void spectral_combine(LEVADA_BUFFER(const double, vectors), LEVADA_BUFFER(const double, coefficients),
                                    LEVADA_BUFFER(double, out), int rows, int width) {
  LEVADA_OPEN(const double, vectors);
  LEVADA_OPEN(const double, coefficients);
  LEVADA_OPEN(double, out);
  levada_i64 entry = THIS_THREAD, column = entry % width, block = (levada_i64)rows * width;
  if (entry >= block) return;
  vectors += entry - column;
  coefficients += column;
  double kept = 0, step = 0;
#pragma unroll 4
  for (int i = 0; i < width; i++) {
    kept += vectors[i] * coefficients[i * width];
    step += vectors[block + i] * coefficients[(width + i) * width];
    step += vectors[2 * block + i] * coefficients[(2 * width + i) * width];
  }
  out[entry] = kept + step;
  out[2 * block + entry] = step;
}

// A lap of k-means is the next three kernels, for all the starts that are not yet still.
typedef struct lloyd {
  int again, laps, still[STARTS];
} lloyd;

// A thread for each start and place.
LEVADA_KERNEL void spectral_assign(LEVADA_BUFFER(const lloyd, state), LEVADA_BUFFER(const float, embedding),
                                   LEVADA_BUFFER(const float, centres), LEVADA_BUFFER(int, labels), int places,
                                   int clusters) {
  LEVADA_OPEN(const lloyd, state);
  LEVADA_OPEN(const float, embedding);
  LEVADA_OPEN(const float, centres);
  LEVADA_OPEN(int, labels);
  levada_i64 entry = THIS_THREAD, start = entry / places;
  if (start >= STARTS || state->still[start]) return;
  embedding += entry % places;
  centres += start * clusters * clusters;
  float least = 3e38f;
  int label = 0;
  for (int c = 0; c < clusters; c++) {
    float sum = 0;
    for (int axis = 0; axis < clusters; axis++) {
      float gap = embedding[(levada_i64)axis * places] - centres[c * clusters + axis];
      sum = fmaf(gap, gap, sum);
    }
    if (sum < least) least = sum, label = c;
  }
  labels[entry] = label;
}

// A block for each coordinate of each centre. One that has no points stays where it is.
LEVADA_KERNEL_OF(THREADS)
void spectral_recentre(LEVADA_BUFFER(const lloyd, state), LEVADA_BUFFER(const float, embedding),
                       LEVADA_BUFFER(const int, labels), LEVADA_BUFFER(float, centres), LEVADA_BUFFER(double, merits),
                       LEVADA_BUFFER(double, moves), int points, int places, int clusters) {
  LEVADA_OPEN(const lloyd, state);
  LEVADA_OPEN(const float, embedding);
  LEVADA_OPEN(const int, labels);
  LEVADA_OPEN(float, centres);
  LEVADA_OPEN(double, merits);
  LEVADA_OPEN(double, moves);
  LEVADA_SHARED double scratch[THREADS];
  int entry = LEVADA_BLOCK, cluster = entry / clusters % clusters, start = entry / (clusters * clusters);
  if (state->still[start]) return;
  embedding += (levada_i64)(entry % clusters) * places;
  labels += (levada_i64)start * places;
  double sum = 0;
  int own = 0;
#pragma unroll 8
  for (int i = LEVADA_THREAD; i < points; i += THREADS) {
    float value = embedding[i];
    sum += labels[i] == cluster ? value : 0.0f;
    own += labels[i] == cluster;
  }
  sum = levada_block_sum_double(sum, scratch);
  double count = levada_block_sum_double(own, scratch);
  if (LEVADA_THREAD != 0) return;
  double old = centres[entry], centre = count > 0 ? sum / count : old;
  centres[entry] = (float)centre;
  merits[entry] = count * centre * centre;
  moves[entry] = (centre - old) * (centre - old);
}

// One block.
LEVADA_KERNEL_OF(THREADS)
void spectral_review(LEVADA_BUFFER(lloyd, state), LEVADA_BUFFER(const double, moves), int clusters) {
  LEVADA_OPEN(lloyd, state);
  LEVADA_OPEN(const double, moves);
  LEVADA_SHARED double scratch[THREADS];
  int moving = 0, count = clusters * clusters;
#pragma unroll 1
  for (int start = 0; start < STARTS; start++) {
    double moved = 0;
    for (int i = LEVADA_THREAD; i < count; i += THREADS) moved += moves[start * count + i];
    moving |= (levada_block_sum_double(moved, scratch) > STILL) << start;
  }
  if (LEVADA_THREAD < STARTS) state->still[LEVADA_THREAD] = !(moving >> LEVADA_THREAD & 1);
  if (LEVADA_THREAD == 0) state->again = ++state->laps < LAPS && moving;
}
