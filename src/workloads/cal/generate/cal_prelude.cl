// Stands before generated code, in C, OpenCL C and CUDA. With CAL_GROUP, a fault is noted and the code goes on with a
// harmless value, since a kernel cannot jump out.
typedef signed char cal_i8;
typedef unsigned char cal_u8;
typedef short cal_i16;
typedef unsigned short cal_u16;
typedef int cal_i32;
typedef unsigned int cal_u32;

#ifdef CAL_ON_HOST
typedef long long cal_i64;
typedef unsigned long long cal_u64;
typedef const char *cal_text;
#define LEVADA_GLOBAL
#define CAL_HELPER static inline __attribute__((always_inline))
#define CAL_FUNCTION static
#define CAL_TABLE static const
#define CAL_UNROLL _Pragma("GCC unroll 1024")
#define CAL_APART restrict
#define cal_add(a, b) ((a) + (b)) // It wraps under -fwrapv. GCC finds a dot product only in a signed sum.
#define CAL_HALTS(cx) (*(cx)->stop)
#else
typedef levada_i64 cal_i64;
typedef levada_u64 cal_u64;
#define CAL_HELPER LEVADA_FUNCTION
#define CAL_FUNCTION LEVADA_FUNCTION
#define CAL_UNROLL _Pragma("unroll")
#define CAL_APART
#define cal_add(a, b) (cal_i32)((cal_u32)(a) + (cal_u32)(b))
#define CAL_HALTS(cx) 0
#ifdef LEVADA_CUDA
#define CAL_TABLE static __device__ const
#else
#define CAL_TABLE __constant
#pragma OPENCL FP_CONTRACT OFF
#endif
#endif

// A product is never fused with a sum, so every device gives the same floats.
#ifdef LEVADA_CUDA
#define cal_multiply_float __fmul_rn
#define cal_multiply_double __dmul_rn
#define cal_divide_float __fdiv_rn
#define cal_divide_double __ddiv_rn
#else
#define cal_multiply_float(a, b) ((a) * (b))
#define cal_multiply_double(a, b) ((a) * (b))
#define cal_divide_float(a, b) ((a) / (b))
#define cal_divide_double(a, b) ((a) / (b))
#endif

#ifdef CAL_GROUP
typedef struct cal_context {
  int site, cut;
  int lacks; // After a step that did not fire, a mask of the member's ports that had too few tokens or too little room.
  cal_i64 value, length;
  int viewing; // The tokens that a window holds are still in their channel, before `view`.
  LEVADA_GLOBAL const void *view;
#ifdef CAL_ON_HOST
  const volatile char *stop;
#endif
} cal_context;

CAL_HELPER void cal_fail(cal_context *cx, int site, cal_i64 value, cal_i64 length) {
  if (cx->site) return;
  cx->site = site;
  cx->value = value;
  cx->length = length;
}

CAL_HELPER int cal_least(int a, int b) { return a < b ? a : b; }

CAL_HELPER void cal_report(const cal_context *cx, LEVADA_GLOBAL cal_i64 *report, int fired, int whole) {
  report[CAL_REPORT_SITE] = cx->site;
  report[CAL_REPORT_VALUE] = cx->value;
  report[CAL_REPORT_LENGTH] = cx->length;
  report[CAL_REPORT_FIRED] = fired;
  report[CAL_REPORT_WHOLE] = whole;
}

// After a fault, a loop might never end.
CAL_HELPER int cal_goes_on(cal_context *cx) {
  if (CAL_HALTS(cx)) cx->site = -1;
  cx->cut |= cx->site != 0;
  return !cx->site;
}
#else
typedef cal_host cal_context;

static __attribute__((noreturn, noinline, cold)) void cal_fail(cal_context *cx, int site, cal_i64 value,
                                                               cal_i64 length) {
  cx->fail(cx, site, value, length);
  __builtin_unreachable();
}

CAL_HELPER int cal_goes_on(cal_context *cx) {
  if (CAL_HALTS(cx)) cal_fail(cx, CAL_STOPPED, 0, 0);
  return 1;
}

CAL_HELPER int cal_same_text(const char *a, const char *b) { return !__builtin_strcmp(a ? a : "", b ? b : ""); }
#endif

CAL_HELPER cal_i64 cal_at(cal_context *cx, cal_i64 index, cal_i64 length, int site) {
  if ((cal_u64)index < (cal_u64)length) return index;
  cal_fail(cx, site, index, length);
  return 0;
}

// `U` is the unsigned type of T's width. The least signed number over -1 wraps.
#define CAL_ARITHMETIC(T, U, is_signed)                                                                                \
  CAL_HELPER T cal_divide_##T(cal_context *cx, T a, T b, int site) {                                                   \
    if (!b) cal_fail(cx, site, 0, 0);                                                                                  \
    return !b ? (T)0 : (is_signed) && b == (T)-1 ? (T)(0 - (U)a) : a / b;                                              \
  }                                                                                                                    \
  CAL_HELPER T cal_modulo_##T(cal_context *cx, T a, T b, int site) {                                                   \
    if (!b) cal_fail(cx, site, 0, 0);                                                                                  \
    return !b || ((is_signed) && b == (T)-1) ? (T)0 : a % b;                                                           \
  }                                                                                                                    \
  CAL_HELPER T cal_raise_##T(cal_context *cx, T base, cal_i64 exponent, int site) {                                    \
    U result = 1, factor = (U)base;                                                                                    \
    if (exponent < 0) cal_fail(cx, site, exponent, 0);                                                                 \
    for (; exponent > 0; exponent >>= 1, factor *= factor) result *= exponent & 1 ? factor : 1;                        \
    return (T)result;                                                                                                  \
  }

CAL_ARITHMETIC(cal_i32, cal_u32, 1)
CAL_ARITHMETIC(cal_u32, cal_u32, 0)
CAL_ARITHMETIC(cal_i64, cal_u64, 1)
CAL_ARITHMETIC(cal_u64, cal_u64, 0)
