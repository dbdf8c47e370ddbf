// The kernel dialect of docs/kernels.md, for CUDA.
#define LEVADA_CUDA 1
#define LEVADA_KERNEL extern "C" __global__
#define LEVADA_KERNEL_OF(threads) extern "C" __global__ __launch_bounds__(threads)
#define LEVADA_FUNCTION static __device__ __forceinline__
#define LEVADA_GLOBAL
#define LEVADA_LOCAL
#define LEVADA_SHARED __shared__ __align__(16)
#define LEVADA_BUFFER(type, name) type *name
#define LEVADA_OPEN(type, name) (void)name
#define LEVADA_THREAD ((int)threadIdx.x)
#define LEVADA_THREADS ((int)blockDim.x)
#define LEVADA_BLOCK ((int)blockIdx.x)
#define LEVADA_BLOCKS ((int)gridDim.x)
#define LEVADA_BARRIER() __syncthreads()
#define LEVADA_FLOAT4(x, y, z, w) make_float4(x, y, z, w)
#define LEVADA_FOR_EACH(i, count)                                                                                      \
  for (levada_u64 i = (levada_u64)blockIdx.x * blockDim.x + threadIdx.x; i < (count);                                  \
       i += (levada_u64)gridDim.x * blockDim.x)

typedef unsigned char levada_u8;
typedef unsigned short levada_u16;
typedef unsigned int levada_u32;
typedef unsigned long long levada_u64;
typedef long long levada_i64;

#define levada_multiply_high __umul64hi
