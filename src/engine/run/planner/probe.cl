LEVADA_KERNEL void probe_echo(LEVADA_BUFFER(const float, in), LEVADA_BUFFER(float, out), levada_u64 count) {
  LEVADA_OPEN(const float, in);
  LEVADA_OPEN(float, out);
  LEVADA_FOR_EACH (i, count) out[i] = in[i];
}

// Each thread makes 8 floating-point operations a round.
LEVADA_KERNEL void probe_arithmetic(LEVADA_BUFFER(float, out), int rounds) {
  LEVADA_OPEN(float, out);
  float a = (float)LEVADA_THREAD, b = a + 1.0f, c = a + 2.0f, d = a + 3.0f;
  for (int i = 0; i < rounds; i++) {
    a = fmaf(a, 0.5f, 1.0f);
    b = fmaf(b, 0.5f, 2.0f);
    c = fmaf(c, 0.5f, 3.0f);
    d = fmaf(d, 0.5f, 4.0f);
  }
  if (a + b + c + d < 0.0f) out[0] = a;
}
