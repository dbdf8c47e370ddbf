// A logarithm and a power that give the same bits on every device, which no two libraries do. No product here feeds a
// sum unless through fmaf, so a compiler has nothing left to fuse. The series interpolate at Chebyshev's nodes.

typedef union power_word {
  float number;
  levada_u32 bits;
} power_word;

LEVADA_FUNCTION levada_u32 power_bits(float number) {
  power_word word;
  word.number = number;
  return word.bits;
}

LEVADA_FUNCTION float power_number(levada_u32 bits) {
  power_word word;
  word.bits = bits;
  return word.number;
}

// Into [low, high], where 0 <= low. Compared as integers, since a loop over these then vectorises.
LEVADA_FUNCTION float power_clamp(float x, float low, float high) {
  int bits = (int)power_bits(x), least = (int)power_bits(low), most = (int)power_bits(high);
  bits = bits < least ? least : bits;
  return power_number((levada_u32)(bits > most ? most : bits));
}

// For a positive normal number, split into a power of 2 and a factor between the roots of 1/2 and 2.
LEVADA_FUNCTION float power_log2(float x) {
  const levada_u32 root_of_half = 0x3F3504F3U, one = 0x3F800000U;
  levada_u32 shifted = power_bits(x) + (one - root_of_half);
  float t = power_number((shifted & 0x7FFFFFU) + root_of_half) - 1.0f;
  float series = -0.14275974f;
  series = fmaf(series, t, 0.232652575f);
  series = fmaf(series, t, -0.249271825f);
  series = fmaf(series, t, 0.287288874f);
  series = fmaf(series, t, -0.360225171f);
  series = fmaf(series, t, 0.480916709f);
  series = fmaf(series, t, -0.721352935f);
  series = fmaf(series, t, 1.44269502f);
  return fmaf(series, t, (float)((int)(shifted >> 23) - 127));
}

// For 0 <= x < 128.
LEVADA_FUNCTION float power_exp2(float x) {
  int whole = (int)x;
  float t = x - (float)whole;
  float series = 0.000208179146f;
  series = fmaf(series, t, 0.00126921665f);
  series = fmaf(series, t, 0.0096521955f);
  series = fmaf(series, t, 0.0554960221f);
  series = fmaf(series, t, 0.240227208f);
  series = fmaf(series, t, 0.693147182f);
  return power_number(power_bits(fmaf(series, t, 1.0f)) + ((levada_u32)whole << 23));
}
