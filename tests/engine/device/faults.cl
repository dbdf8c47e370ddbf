// Kernels for one block, with an int of `out` for each thread. All but the first are wrong on purpose.

LEVADA_KERNEL void sound(LEVADA_BUFFER(int, out)) {
  LEVADA_OPEN(int, out);
  out[LEVADA_THREAD] = LEVADA_THREAD;
}

LEVADA_KERNEL void global_race(LEVADA_BUFFER(int, out)) {
  LEVADA_OPEN(int, out);
  out[0] = LEVADA_THREAD;
}

LEVADA_KERNEL void shared_race(LEVADA_BUFFER(int, out)) {
  LEVADA_OPEN(int, out);
  LEVADA_SHARED int values[64];
  values[LEVADA_THREAD] = LEVADA_THREAD;
  out[LEVADA_THREAD] = values[LEVADA_THREADS - 1 - LEVADA_THREAD];
}

LEVADA_KERNEL void overrun(LEVADA_BUFFER(int, out)) {
  LEVADA_OPEN(int, out);
  out[LEVADA_THREAD + 1] = LEVADA_THREAD;
}
