// The kernel dialect of docs/kernels.md, for OpenCL C 1.2.
#define LEVADA_KERNEL __kernel
#define LEVADA_KERNEL_OF(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#define LEVADA_FUNCTION static inline __attribute__((always_inline))
#define LEVADA_GLOBAL __global
#define LEVADA_LOCAL __local
#define LEVADA_SHARED __local __attribute__((aligned(16)))
#define LEVADA_BUFFER(type, name) __global char *name##_base, ulong name##_offset
#define LEVADA_OPEN(type, name) __global type *name = (__global type *)(name##_base + name##_offset)
#define LEVADA_THREAD ((int)get_local_id(0))
#define LEVADA_THREADS ((int)get_local_size(0))
#define LEVADA_BLOCK ((int)get_group_id(0))
#define LEVADA_BLOCKS ((int)get_num_groups(0))
#define LEVADA_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define LEVADA_FLOAT4(x, y, z, w) ((float4)(x, y, z, w))
#define LEVADA_FOR_EACH(i, count) for (levada_u64 i = get_global_id(0); i < (count); i += get_global_size(0))

typedef uchar levada_u8;
typedef ushort levada_u16;
typedef uint levada_u32;
typedef ulong levada_u64;
typedef long levada_i64;

#define levada_multiply_high mul_hi
#define cosf cos
#define expf exp
#define expm1f expm1
#define fabsf fabs
#define fmaf fma
#define fmaxf fmax
#define fminf fmin
#define log1pf log1p
#define logf log
#define powf pow
#define sinf sin
#define sqrtf sqrt
#define tanhf tanh
