// Layers that work along one axis. `parts` threads share a line, and each takes every parts-th element.
typedef struct share {
  int line, part;
  int gap;        // Between the threads of one line.
  int first, end; // The line's start in the array, and its length; 0 for a thread past the last line.
} share;

// Neighbouring threads read neighbouring floats: of one line if it is dense, and else of neighbouring lines.
LEVADA_FUNCTION share share_of(gpu_lines lines) {
  const int together = GPU_THREADS / lines.parts, dense = lines.inner == 1;
  share s;
  s.line = LEVADA_BLOCK * together + (dense ? LEVADA_THREAD / lines.parts : LEVADA_THREAD % together);
  s.part = dense ? LEVADA_THREAD % lines.parts : LEVADA_THREAD / together;
  s.gap = dense ? 1 : together;
  s.end = s.line < lines.count ? lines.length : 0;
  s.first = s.line / lines.inner * s.end * lines.inner + s.line % lines.inner;
  return s;
}

#define FOR_PART(i, s, lines) for (int i = (s).part; i < (s).end; i += (lines).parts)

LEVADA_FUNCTION float identity_of(int op) {
  return op == NN_REDUCE_MAX ? -1.0f / 0.0f : op == NN_REDUCE_MIN ? 1.0f / 0.0f : op == NN_REDUCE_PRODUCT ? 1.0f : 0.0f;
}

LEVADA_FUNCTION float combine(int op, float a, float b) {
  return op == NN_REDUCE_MAX       ? larger(a, b)
         : op == NN_REDUCE_MIN     ? smaller(a, b)
         : op == NN_REDUCE_PRODUCT ? a * b
                                   : a + b;
}

// What the threads of this one's line wrote, combined.
LEVADA_FUNCTION float combine_parts(int op, LEVADA_LOCAL const float *board, share s, int parts) {
  board += LEVADA_THREAD - s.part * s.gap;
  float all = board[0];
  for (int i = 1; i < parts; i++) all = combine(op, all, board[i * s.gap]);
  return all;
}

// Compensated, so that the error does not grow with the line.
typedef struct total {
  float sum, lost;
} total;

LEVADA_FUNCTION total add_to(total t, float x) {
  float more = x - t.lost, sum = t.sum + more, lost = (sum - t.sum) - more;
  total next = {sum, isfinite(lost) ? lost : 0.0f};
  return next;
}

LEVADA_KERNEL_OF(GPU_THREADS)
void reduce(LEVADA_BUFFER(const float, input), LEVADA_BUFFER(float, output), gpu_lines lines, int op) {
  LEVADA_OPEN(const float, input);
  LEVADA_OPEN(float, output);
  LEVADA_SHARED float board[GPU_THREADS];
  await_turn();
  const share s = share_of(lines);
  total mine = {identity_of(op), 0.0f};
  if (op == NN_REDUCE_SUM || op == NN_REDUCE_MEAN)
    FOR_PART(i, s, lines) mine = add_to(mine, input[s.first + i * lines.inner]);
  else
    FOR_PART(i, s, lines) mine.sum = combine(op, mine.sum, input[s.first + i * lines.inner]);
  board[LEVADA_THREAD] = mine.sum;
  LEVADA_BARRIER();
  if (s.part == 0 && s.end > 0)
    output[s.line] = combine_parts(op, board, s, lines.parts) / (op == NN_REDUCE_MEAN ? lines.length : 1);
}

// Whether element i, which is x, wins over element j, which is y. A NaN wins over any number.
LEVADA_FUNCTION bool wins(int op, float x, int i, float y, int j) {
  if (x == y || (x != x && y != y)) return (i > j) == (op == NN_LAST_MAX || op == NN_LAST_MIN);
  return x != x || (op == NN_FIRST_MAX || op == NN_LAST_MAX ? x > y : x < y);
}

// No line is shorter than its parts.
LEVADA_KERNEL_OF(GPU_THREADS)
void locate(LEVADA_BUFFER(const float, input), LEVADA_BUFFER(levada_i64, output), gpu_lines lines, int op) {
  LEVADA_OPEN(const float, input);
  LEVADA_OPEN(levada_i64, output);
  LEVADA_SHARED int board[GPU_THREADS];
  await_turn();
  const share s = share_of(lines);
  input += s.first;
  int best = s.part;
  FOR_PART(i, s, lines) best = wins(op, input[i * lines.inner], i, input[best * lines.inner], best) ? i : best;
  board[LEVADA_THREAD] = best;
  LEVADA_BARRIER();
  if (s.part > 0 || s.end == 0) return;
  for (int part = 1; part < lines.parts; part++) {
    int i = board[LEVADA_THREAD + part * s.gap];
    if (wins(op, input[i * lines.inner], i, input[best * lines.inner], best)) best = i;
  }
  output[s.line] = best;
}

// Finds a centre (the mean, or the largest), then a spread about it, then the outputs.
LEVADA_KERNEL_OF(GPU_THREADS)
void normalize_lines(LEVADA_BUFFER(const float, input), LEVADA_BUFFER(const float, scales),
                     LEVADA_BUFFER(const float, biases), LEVADA_BUFFER(float, output), gpu_lines lines, int op,
                     float epsilon) {
  LEVADA_OPEN(const float, input);
  LEVADA_OPEN(const float, scales);
  LEVADA_OPEN(const float, biases);
  LEVADA_OPEN(float, output);
  LEVADA_SHARED float centres[GPU_THREADS];
  LEVADA_SHARED float spreads[GPU_THREADS];
  await_turn();
  const share s = share_of(lines);
  const bool standard = op == NN_STANDARDIZE;
  const int finder = standard ? NN_REDUCE_SUM : NN_REDUCE_MAX;
  input += s.first;
  total mine = {identity_of(finder), 0.0f};
  if (standard)
    FOR_PART(i, s, lines) mine = add_to(mine, input[i * lines.inner]);
  else
    FOR_PART(i, s, lines) mine.sum = larger(mine.sum, input[i * lines.inner]);
  centres[LEVADA_THREAD] = mine.sum;
  LEVADA_BARRIER();
  const float centre = combine_parts(finder, centres, s, lines.parts) / (standard ? lines.length : 1);
  mine.sum = mine.lost = 0.0f;
  FOR_PART(i, s, lines) {
    float x = input[i * lines.inner] - centre;
    mine = add_to(mine, standard ? x * x : expf(x));
  }
  spreads[LEVADA_THREAD] = mine.sum;
  LEVADA_BARRIER();
  float spread = combine_parts(NN_REDUCE_SUM, spreads, s, lines.parts);
  spread = standard ? sqrtf(spread / lines.length + epsilon) : op == NN_LOG_SOFTMAX ? logf(spread) : spread;
  FOR_PART(i, s, lines) {
    float x = input[i * lines.inner] - centre;
    x = standard ? x / spread : op == NN_LOG_SOFTMAX ? x - spread : expf(x) / spread;
    output[s.first + i * lines.inner] = (scales ? x * scales[i] : x) + (biases ? biases[i] : 0.0f);
  }
}

// A thread for each element.
LEVADA_KERNEL_OF(GPU_THREADS)
void normalize_locally(LEVADA_BUFFER(const float, input), LEVADA_BUFFER(float, output), gpu_lines lines, int size,
                       float epsilon, float alpha, float beta) {
  LEVADA_OPEN(const float, input);
  LEVADA_OPEN(float, output);
  await_turn();
  const int at = THREAD_IN_LAUNCH, index = at / lines.inner % lines.length;
  if (at >= lines.count * lines.length) return;
  float sum = 0.0f;
  for (int i = -min(index, (size - 1) / 2); i <= min(lines.length - 1 - index, size / 2); i++)
    sum += input[at + i * lines.inner] * input[at + i * lines.inner];
  output[at] = input[at] / powf(epsilon + alpha / size * sum, beta);
}
