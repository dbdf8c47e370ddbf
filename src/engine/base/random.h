#ifndef LEVADA_BASE_RANDOM_H
#define LEVADA_BASE_RANDOM_H

#include "engine/base/portable.h"

#include <levada/random.h>

#include "engine/base/random.cl"

// The text of random.cl, for kernels.
extern const char embedded_random_cl[];

#endif
