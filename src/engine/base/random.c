#include "engine/base/random.h"

levada_random levada_random_start(uint64_t seed, uint64_t stream) {
  return (levada_random){.key = random_bits(random_bits(0, seed), stream)};
}

static double next_unit(levada_random *random) {
  return (double)(random_bits(random->key, random->position++) >> 11) * 0x1p-53;
}

double levada_random_uniform(levada_random *random, double low, double high) {
  return low + (high - low) * next_unit(random);
}

double levada_random_normal(levada_random *random) {
  double radius = sqrt(-2 * log(1 - next_unit(random)));
  return radius * cos(2 * M_PI * next_unit(random));
}
