// out[i] = in[i * stride] + 1. The first thread first makes `steps` dependent multiplications, to take time.
LEVADA_KERNEL void add_one(LEVADA_BUFFER(const levada_u32, in), LEVADA_BUFFER(levada_u32, out), levada_u64 count,
                           levada_u32 stride, levada_u32 steps) {
  LEVADA_OPEN(const levada_u32, in);
  LEVADA_OPEN(levada_u32, out);
  LEVADA_SHARED levada_u32 first[1]; // Read once a block, since it may be across the bus.
  if (LEVADA_THREAD == 0 && !stride) first[0] = in[0];
  LEVADA_BARRIER();
  LEVADA_FOR_EACH (i, count) {
    levada_u32 odd = steps | 1;
    for (levada_u32 step = 0; i == 0 && step < steps; step++) odd = odd * odd + 2;
    out[i] = (stride ? in[i] : first[0]) + (odd != 0);
  }
}
