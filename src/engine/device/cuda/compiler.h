// Compiling the kernel dialect with NVRTC. This needs neither a GPU nor its driver.
#ifndef LEVADA_DEVICE_CUDA_COMPILER_H
#define LEVADA_DEVICE_CUDA_COMPILER_H

#include <levada/status.h>

// Fails with the cause when this machine has no NVRTC.
levada_status cuda_compiler_load(levada_error *error);

// Whether NVRTC is loaded, and older than that.
bool cuda_compiler_is_before(int major, int minor);

// Compiles `source` after the prelude for sm_<architecture>, or finds it in the cache. The caller frees `*out_cubin`.
levada_status cuda_compile(const char *source, unsigned architecture, char **out_cubin, size_t *out_size_bytes,
                           levada_error *error);
// The same, with division, roots and other functions approximated, and denormal numbers flushed to zero.
levada_status cuda_compile_fast(const char *source, unsigned architecture, char **out_cubin, size_t *out_size_bytes,
                                levada_error *error);

#endif
