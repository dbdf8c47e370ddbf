// Decimal text to ids and doubles. Only integers are used, so that every device gives the same bits.
#define EDGE_LEAST_POWER (-326)
#define EDGE_MOST_POWER 308
#define EDGE_MOST_EXACT_POWER 27 // 5^27 is the last power of five that fits 64 bits.

// A power of ten is (high + low / 2^64) * 2^exponent, rounded down. The top bit of `high` is set.
typedef struct edge_power {
  levada_u64 high, low;
  levada_i64 exponent;
} edge_power;

// digits * 10^exponent. It is `inexact` if digits after the first 19 were not all zeros.
typedef struct edge_decimal {
  levada_u64 digits;
  int exponent;
  bool negative, inexact;
} edge_decimal;

LEVADA_FUNCTION levada_u32 edge_digit(levada_u32 byte) { return byte - '0'; }

LEVADA_FUNCTION int edge_leading_zeros(levada_u64 value) {
#if defined(LEVADA_CUDA)
  return __clzll((levada_i64)value);
#elif defined(__OPENCL_VERSION__)
  return (int)clz(value);
#else
  return __builtin_clzll(value);
#endif
}

// exponent = ("e" | "E") ["+" | "-"] digit {digit}
// Gives the place after it, or `begin` if there is none or it has over six digits.
LEVADA_FUNCTION levada_u32 edge_read_exponent(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 begin, levada_u32 end,
                                              edge_decimal *number) {
  if (begin + 1 >= end || (bytes[begin] | 32) != 'e') return begin;
  const bool negative = bytes[begin + 1] == '-';
  const levada_u32 first = begin + 1 + (negative || bytes[begin + 1] == '+');
  levada_u32 at = first, value = 0;
  for (; at < end && edge_digit(bytes[at]) < 10; at++) value = 10 * value + edge_digit(bytes[at]);
  if (at == first || at - first > 6) return begin;
  number->exponent += negative ? -(int)value : (int)value;
  return at;
}

// decimal = ["+" | "-"] {digit} [mark {digit}] [exponent], with at least one digit before the exponent
// Gives the place after it, or `begin` if there is none.
LEVADA_FUNCTION levada_u32 edge_read_decimal(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 begin, levada_u32 end,
                                             levada_u32 mark, edge_decimal *out) {
  out->digits = 0;
  out->exponent = 0;
  out->inexact = false;
  out->negative = begin < end && bytes[begin] == '-';
  const levada_u32 first = begin + (out->negative || (begin < end && bytes[begin] == '+'));
  levada_u32 at = first;
  int marks = 0;
  for (; at < end; at++) {
    const levada_u32 digit = edge_digit(bytes[at]);
    if (digit >= 10) {
      if (marks || bytes[at] != mark) break;
      marks = 1;
    } else if (out->digits < 1000000000000000000UL) {
      out->digits = 10 * out->digits + digit;
      out->exponent -= marks;
    } else {
      out->inexact = out->inexact || digit != 0;
      out->exponent += 1 - marks;
    }
  }
  return at == first + marks ? begin : edge_read_exponent(bytes, at, end, out);
}

// NumPy writes whole numbers as 1.200000000000000000e+01, and R as 1e+05. A long id with digits left to the exponent
// was rounded by a spreadsheet, and is no id.
LEVADA_FUNCTION bool edge_to_id(edge_decimal number, levada_u64 *out_id) {
  *out_id = 0;
  if (number.digits == 0) return true;
  for (; number.exponent < 0 && number.digits % 10 == 0; number.exponent++) number.digits /= 10;
  const bool padded = number.exponent > 0;
  for (; number.exponent > 0 && number.digits >> 32 == 0; number.exponent--) number.digits *= 10;
  *out_id = number.digits;
  return !number.negative && !number.inexact && number.exponent == 0 && number.digits >> (padded ? 32 : 63) == 0;
}

// Rounds to the nearest double by one wide product, as Eisel and Lemire do. False if the product's error leaves the
// rounding in doubt, or the result is not a normal number. `powers` starts at EDGE_LEAST_POWER.
LEVADA_FUNCTION bool edge_to_double(edge_decimal number, LEVADA_GLOBAL const edge_power *powers, levada_u64 *out_bits) {
  *out_bits = (levada_u64)number.negative << 63;
  if (number.digits == 0) return true;
  if (number.exponent < EDGE_LEAST_POWER || number.exponent > EDGE_MOST_POWER) return false;
  LEVADA_GLOBAL const edge_power *power = powers + (number.exponent - EDGE_LEAST_POWER);
  const int zeros = edge_leading_zeros(number.digits);
  const levada_u64 digits = number.digits << zeros, carried = levada_multiply_high(digits, power->low);
  const levada_u64 low = digits * power->high + carried;
  const levada_u64 high = levada_multiply_high(digits, power->high) + (low < carried);

  // The true product is less than 2 above high:low, or with digits cut off, less than 17 above `high`.
  const int spare_bits = 10 + (int)(high >> 63);
  const levada_u64 midway = (levada_u64)1 << (spare_bits - 1), rest = high & (2 * midway - 1),
                   kept = high >> spare_bits;
  levada_u64 up = rest >= midway;
  if (number.inexact) {
    if (midway - rest <= 17) return false;
  } else if (rest - midway + (low >> 63) == 0 && low + 2 <= 2) {
    if (number.exponent < 0 || number.exponent > EDGE_MOST_EXACT_POWER) return false;
    if (low == 0) up = kept & 1;
  }
  const levada_i64 biased = power->exponent + 64 + spare_bits - zeros + 52 + 1023;
  if (biased < 1 || biased > 2045) return false;
  *out_bits |= ((levada_u64)(biased - 1) << 52) + kept + up; // The top bit of `kept` completes the exponent.
  return true;
}
