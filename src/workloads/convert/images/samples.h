// The `make_sample` of each task of images.
#ifndef LEVADA_IMAGES_SAMPLES_H
#define LEVADA_IMAGES_SAMPLES_H

#include "workloads/flow/output.h"

levada_status sample_idx(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error);
levada_status sample_fits(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error);
levada_status sample_optdigits(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error);
levada_status sample_unipen(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error);

#endif
