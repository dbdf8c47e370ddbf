LEVADA_KERNEL void louder(LEVADA_BUFFER(const float, in), LEVADA_BUFFER(float, out), float gain, int count) {
  LEVADA_OPEN(const float, in);
  LEVADA_OPEN(float, out);
  LEVADA_FOR_EACH (i, count) {
    out[i] = fminf(fmaxf(gain * in[i], -1.0f), 1.0f);
  }
}
