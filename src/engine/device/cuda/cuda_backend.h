// What the files of the CUDA back end share.
#ifndef LEVADA_DEVICE_CUDA_BACKEND_H
#define LEVADA_DEVICE_CUDA_BACKEND_H

#include "engine/base/error.h"
#include "engine/device/backend.h"
#include "engine/device/cuda/nvidia.h"

typedef struct cuda_api {
#define X(name, version, parameters) CUresult(*name) parameters;
  CUDA_FUNCTIONS(X)
  CUDA_OPTIONAL_FUNCTIONS(X)
  CUDA_LOOP_FUNCTIONS(X)
#undef X
} cuda_api;

// Filled by the first cuda_count that succeeds.
extern cuda_api cuda;

typedef struct cuda_queue {
  CUcontext context;
  CUstream stream;
  CUevent alarm;         // Wakes a wait that has gone to sleep.
  unsigned architecture; // 90 for sm_90.
  // These three are made on first use. Work in one queue never overlaps, so all of it shares them.
  CUdeviceptr passage, workspace;
  cublasLtHandle_t cublas;
} cuda_queue;

levada_status cuda_count(unsigned *out_count, levada_error *error);
// After cuda_count: whether it found a real driver that did not say that there is no GPU.
bool cuda_is_installed(void);
// The primary context of GPU `index`, which is kept from then on: making it again takes 0.3 s.
levada_status cuda_context_of(unsigned index, CUcontext *out_context, levada_error *error);

levada_status cuda_failure(CUresult code, const char *call, levada_error *error);
static inline levada_status cuda_check(CUresult code, const char *call, levada_error *error) {
  if (code == CUDA_SUCCESS) return LEVADA_OK;
  return cuda_failure(code, call, error) == LEVADA_NO_MEMORY ? LEVADA_NO_MEMORY : LEVADA_DEVICE;
}
#define CUDA_CALL(error, name, ...) cuda_check(cuda.name(__VA_ARGS__), "cu" #name, error)

// Every slot starts here, since any thread may call, and other libraries change the thread's context. A failure shows
// in the next call to the driver.
static inline cuda_queue *cuda_enter(const levada_device *device) {
  cuda_queue *queue = device->native;
  cuda.CtxSetCurrent(queue->context);
  return queue;
}

// A buffer's `native` is its address on the device. Null for no buffer.
static inline void *cuda_pointer(levada_memory memory) {
  return memory.buffer ? (char *)memory.buffer->native + memory.offset_bytes : NULL;
}

// Whether the driver has conditional nodes.
bool cuda_has_loops(int driver_version);

levada_status cuda_wait(levada_device *device, levada_error *error);
// Frees what the products of `queue` shared.
void cuda_products_close(cuda_queue *queue);

extern const kernel_ops cuda_kernel_ops;
extern const event_ops cuda_event_ops;
extern const recording_ops cuda_recording_ops;
extern const product_ops cuda_product_ops;
extern const loop_ops cuda_loop_ops;

#endif
