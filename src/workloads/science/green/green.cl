// A thread for each point. All threads take the terms in step, so each term is read once for a warp.

GREEN_DEFINE_CONSTANT faddeeva_series green_series = GREEN_SERIES;

// For points on a source, `faults[0]` becomes 1, and `faults[1 + i]` keeps the first `token` with one in row `i`.
LEVADA_KERNEL_OF(THREADS)
void green(LEVADA_BUFFER(const stored, points), LEVADA_BUFFER(stored, values), int count,
           LEVADA_BUFFER(const green_cell, cell), LEVADA_BUFFER(const green_space, space),
           LEVADA_BUFFER(const green_source, sources), int source_count, LEVADA_BUFFER(const green_order, orders),
           int order_count, LEVADA_BUFFER(levada_u32, faults), levada_u32 token) {
  LEVADA_OPEN(const stored, points);
  LEVADA_OPEN(stored, values);
  LEVADA_OPEN(const green_cell, cell);
  LEVADA_OPEN(const green_space, space);
  LEVADA_OPEN(const green_source, sources);
  LEVADA_OPEN(const green_order, orders);
  LEVADA_OPEN(levada_u32, faults);
  // Tokens may lie across the bus, so they are read and written in whole lines.
  LEVADA_SHARED stored taken[3 * THREADS];
  LEVADA_SHARED stored given[2 * THREADS];
  int first = LEVADA_BLOCK * THREADS, rows = min(count - first, THREADS), own = LEVADA_THREAD;
  for (int i = own; i < 3 * rows; i += THREADS) taken[i] = points[3 * first + i];
  LEVADA_BARRIER();
  if (own < rows) {
    green_place place =
        green_reduce(*cell, wide_load(taken[3 * own]), wide_load(taken[3 * own + 1]), wide_load(taken[3 * own + 2]));
    complex_real value = {0, 0};
    if (place.clear > 0) {
      value = green_sum(&green_series, *space, sources, source_count, orders, order_count, place);
    } else if (!faults[1 + first + own]) {
      faults[0] = 1;
      faults[1 + first + own] = token;
    }
    given[2 * own] = wide_store(value.re * cell->split);
    given[2 * own + 1] = wide_store(value.im * cell->split);
  }
  LEVADA_BARRIER();
  for (int i = own; i < 2 * rows; i += THREADS) values[2 * first + i] = given[i];
}
