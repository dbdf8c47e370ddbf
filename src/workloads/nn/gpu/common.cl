// Shared by the dense kernels. Offsets count floats from the start of the learner's one buffer.

#define NN_LINEAR 0
#define NN_RELU 1
#define NN_TANH 2

#define GLOBAL_FLOAT4(pointer) ((LEVADA_GLOBAL float4 *)(pointer))
#define LOCAL_FLOAT4(pointer) ((LEVADA_LOCAL float4 *)(pointer))
#define ZERO4 LEVADA_FLOAT4(0.0f, 0.0f, 0.0f, 0.0f)

// Launches overlap where they can (device_launch_early). A kernel joins before it touches what the one before it does,
// which also lets the next one start. So what is read before joining was written two or more launches back, and is read
// past the L1 cache, which may be older than that. Capping the registers lets two kernels share a multiprocessor.
#if defined(LEVADA_CUDA) && __CUDA_ARCH__ >= 900
#define ASSUME(fact) __builtin_assume(fact)
#define SETTLE(kind, number) asm volatile("" : kind(number)) // Has it worked out here, and not after the join.
#define START_NEXT() asm volatile("griddepcontrol.launch_dependents;" ::: "memory")
#define AWAIT_LAST() asm volatile("griddepcontrol.wait;" ::: "memory")
#define JOIN() asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory")
#define READ_FRESH(place) __ldcg(&(place))
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
#define CAPPED_KERNEL(threads, registers) LEVADA_KERNEL __maxnreg__(registers)
#else
#define CAPPED_KERNEL(threads, registers) LEVADA_KERNEL_OF(65536 / (registers) / 128 * 128)
#endif
#else
#define ASSUME(fact)
#define SETTLE(kind, number)
#define START_NEXT()
#define JOIN()
#define READ_FRESH(place) (place)
#define CAPPED_KERNEL(threads, registers) LEVADA_KERNEL_OF(threads)
#endif

// Both keep a NaN.
LEVADA_FUNCTION float activate(float x, int activation) {
  if (activation == NN_RELU) return x < 0.0f ? 0.0f : x;
  return activation == NN_TANH ? tanhf(x) : x;
}

// The gradient from before an activation, given its output `value` and the gradient after it.
LEVADA_FUNCTION float deactivate(float gradient, float value, int activation) {
  if (activation == NN_RELU) return value > 0.0f ? gradient : 0.0f;
  return activation == NN_TANH ? gradient * (1.0f - value * value) : gradient;
}

LEVADA_FUNCTION float add_dot(float sum, float4 a, float4 b) {
  return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

LEVADA_FUNCTION float sum4(float4 a) { return (a.x + a.y) + (a.z + a.w); }

// Writes to[column][row] = from[row][column].
LEVADA_FUNCTION void transpose(LEVADA_GLOBAL const float *from, int from_stride, int rows, int columns,
                               LEVADA_GLOBAL float *to, int to_stride) {
  LEVADA_FOR_EACH (i, (levada_u64)rows * columns) {
    levada_u64 column = i / rows, row = i % rows;
    to[column * to_stride + row] = from[row * from_stride + column];
  }
}

// Within two units in the last place. The exactly rounded forms take a slow path on the tiny values that Adam meets.
#ifdef LEVADA_CUDA
LEVADA_FUNCTION float quick_divide(float a, float b) { return __fdividef(a, b); }
LEVADA_FUNCTION float quick_sqrt(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#else
LEVADA_FUNCTION float quick_divide(float a, float b) { return a / b; }
LEVADA_FUNCTION float quick_sqrt(float x) { return sqrtf(x); }
#endif
