// For a C compiler, in place of the prelude and item_frame.cl: a block of one thread.
#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#define LEVADA_FUNCTION static inline
#define LEVADA_GLOBAL
#define LEVADA_LOCAL
#define LEVADA_THREAD 0
#define LEVADA_THREADS 1
#define LEVADA_BARRIER() ((void)0)
#define LEVADA_FLOAT4(x, y, z, w) ((float4){x, y, z, w})
#define levada_multiply_high(a, b) ((levada_u64)((unsigned __int128)(levada_u64)(a) * (levada_u64)(b) >> 64))

typedef __UINT8_TYPE__ levada_u8;
typedef __UINT16_TYPE__ levada_u16;
typedef __UINT32_TYPE__ levada_u32;
typedef __UINT64_TYPE__ levada_u64;
typedef __INT64_TYPE__ levada_i64;
typedef struct {
  float x, y, z, w;
} float4;

// The library's versions are calls, which would keep a loop from being vectorised. These too pass over a NaN.
LEVADA_FUNCTION float levada_least(float a, float b) { return (a < b) | isnan(b) ? a : b; }
LEVADA_FUNCTION float levada_most(float a, float b) { return (a > b) | isnan(b) ? a : b; }
#define fminf levada_least
#define fmaxf levada_most

LEVADA_FUNCTION void levada_call(levada_u8 *const *levada_items, levada_u64 levada_count);

void levada_frame(void *const *items, size_t count) { levada_call((levada_u8 *const *)items, count); }
