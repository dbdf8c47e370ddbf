LEVADA_FUNCTION int brightness(LEVADA_GLOBAL const levada_u8 *pixel) { return pixel[0] + pixel[1] + pixel[2]; }

/* Not the one that the graph names, nor is LEVADA_KERNEL void remark(). */
LEVADA_KERNEL void other(int count) {}

LEVADA_KERNEL void blend(LEVADA_BUFFER(int, sum), levada_u64 count, LEVADA_BUFFER(const levada_u8, colour),
                         const short weight, LEVADA_BUFFER(const short, shade), LEVADA_BUFFER(levada_u8, swapped)) {
  LEVADA_OPEN(int, sum);
  LEVADA_OPEN(const levada_u8, colour);
  LEVADA_OPEN(const short, shade);
  LEVADA_OPEN(levada_u8, swapped);
  LEVADA_FOR_EACH (i, count) {
    sum[i] = weight * brightness(colour + 3 * i) + shade[i] + OFFSET;
    for (int part = 0; part < 3; part++) swapped[3 * i + part] = colour[3 * i + 2 - part];
  }
}
