// Counter-based random numbers: a draw depends on the seed, the stream and its position alone.
#ifndef LEVADA_RANDOM_H
#define LEVADA_RANDOM_H

#include <levada/status.h>

// Plain data: copy it to save it.
typedef struct levada_random {
  uint64_t key;
  uint64_t position;
} levada_random;

LEVADA_API levada_random levada_random_start(uint64_t seed, uint64_t stream);
LEVADA_API double levada_random_uniform(levada_random *random, double low, double high); // In [low, high).
LEVADA_API double levada_random_normal(levada_random *random);                           // Mean 0, deviation 1.

#endif
