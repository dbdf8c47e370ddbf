// One layer for a few samples, straight from a network's block. 32 threads share an output, and a block makes 8.
LEVADA_KERNEL_OF(256)
void predict_layer(LEVADA_BUFFER(const float, x), LEVADA_BUFFER(const float, weights),
                   LEVADA_BUFFER(const float, biases), LEVADA_BUFFER(float, y), int inputs, int outputs, int stride,
                   int x_stride, int activation) {
  LEVADA_OPEN(const float, x);
  LEVADA_OPEN(const float, weights);
  LEVADA_OPEN(const float, biases);
  LEVADA_OPEN(float, y);
  LEVADA_SHARED float sums[256];
  int across = (outputs + 7) / 8, lane = LEVADA_THREAD % 32;
  levada_u64 sample = LEVADA_BLOCK / across, output = LEVADA_BLOCK % across * 8 + LEVADA_THREAD / 32;
  float sum = 0.0f;
  if (output < outputs) {
    sum = lane == 0 ? biases[output] : 0.0f;
#pragma unroll 8
    for (int k = lane; k < inputs; k += 32) sum = fmaf(weights[output * stride + k], x[sample * x_stride + k], sum);
  }
  sums[LEVADA_THREAD] = sum;
  LEVADA_BARRIER();
  if (lane != 0 || output >= outputs) return;
  sum = 0.0f;
#pragma unroll
  for (int i = 0; i < 8; i++) sum += sum4(LOCAL_FLOAT4(sums + LEVADA_THREAD)[i]);
  y[sample * outputs + output] = activate(sum, activation);
}
