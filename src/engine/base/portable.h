// The part of the kernel prelude that plain C needs, to include a .cl file of functions shared with the devices.
#ifndef LEVADA_BASE_PORTABLE_H
#define LEVADA_BASE_PORTABLE_H

#include <math.h>
#include <stdint.h>

#define LEVADA_FUNCTION static inline
#define LEVADA_GLOBAL
#define LEVADA_LOCAL

typedef uint8_t levada_u8;
typedef uint16_t levada_u16;
typedef uint32_t levada_u32;
typedef uint64_t levada_u64;
typedef int64_t levada_i64;

LEVADA_FUNCTION levada_u64 levada_multiply_high(levada_u64 a, levada_u64 b) {
  return (levada_u64)(__extension__(unsigned __int128) a * b >> 64);
}

#endif
