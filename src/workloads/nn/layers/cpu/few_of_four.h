// Short loads and stores for vectors of four floats that have no masks.

static inline vec vec_load_few(const float *from, size_t n) {
  return (vec){n > 0 ? from[0] : 0, n > 1 ? from[1] : 0, n > 2 ? from[2] : 0, 0};
}

static inline void vec_store_few(float *to, vec x, size_t n) {
  if (n > 0) to[0] = x[0];
  if (n > 1) to[1] = x[1];
  if (n > 2) to[2] = x[2];
}
