// Loading NVIDIA's driver and libraries, and explaining the driver's failures.
#include "engine/device/cuda/cuda_backend.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_GPUS = 64, OLDEST_MAJOR = 12, NEWEST_MAJOR = 13 };

cuda_api cuda;

static int gpu_count, driver_major;
static bool installed;
static levada_error outcome;

levada_status cuda_failure(CUresult code, const char *call, levada_error *error) {
  const char *meaning = NULL;
  cuda.GetErrorString(code, &meaning);
  return levada_fail(error, code == CUDA_ERROR_OUT_OF_MEMORY ? LEVADA_NO_MEMORY : LEVADA_DEVICE,
                     "%s failed: %s (CUDA error %u)", call, meaning ? meaning : "unknown cause", code);
}

static levada_status discover(levada_error *error) {
  static const library_symbol symbols[] = {
#define X(name, version, parameters) {"cu" #name version, offsetof(cuda_api, name)},
      CUDA_FUNCTIONS(X)
#undef X
  };
  void *handle = NULL;
  TRY(library_open("NVIDIA's driver", (const char *[]){"libcuda.so.1", NULL}, symbols, COUNT_OF(symbols), &cuda,
                   &handle, error));
#define X(name, version, parameters) library_find(handle, "cu" #name version, (void *)&cuda.name);
  CUDA_OPTIONAL_FUNCTIONS(X)
  CUDA_LOOP_FUNCTIONS(X)
#undef X
  CUresult started = cuda.Init(0);
  installed = started != CUDA_ERROR_NO_DEVICE && started != CUDA_ERROR_STUB_LIBRARY;
  if (started != CUDA_SUCCESS) return cuda_failure(started, "cuInit", error);
  int version = 0;
  TRY(CUDA_CALL(error, DriverGetVersion, &version));
  driver_major = version / 1000;
  if (driver_major < OLDEST_MAJOR)
    return levada_fail(error, LEVADA_DEVICE, "NVIDIA's driver supports CUDA %d: expected %d or later", driver_major,
                       OLDEST_MAJOR);
  return CUDA_CALL(error, DeviceGetCount, &gpu_count);
}

static void load(void) { discover(&outcome); }

levada_status cuda_count(unsigned *out_count, levada_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  *out_count = gpu_count < MAX_GPUS ? (unsigned)gpu_count : MAX_GPUS;
  return library_outcome(&outcome, error);
}

bool cuda_is_installed(void) { return installed; }

levada_status cuda_context_of(unsigned index, CUcontext *out_context, levada_error *error) {
  static CUcontext contexts[MAX_GPUS];
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  CUdevice gpu = 0;
  TRY(CUDA_CALL(error, DeviceGet, &gpu, (int)index));
  pthread_mutex_lock(&lock);
  *out_context = contexts[index];
  levada_status status = *out_context ? LEVADA_OK : CUDA_CALL(error, DevicePrimaryCtxRetain, out_context, gpu);
  if (status == LEVADA_OK) contexts[index] = *out_context;
  pthread_mutex_unlock(&lock);
  return status;
}

// A driver cannot run code from a later major version. Without a driver, any version can still compile.
static int newest_usable_major(void) {
  unsigned count = 0;
  return cuda_count(&count, NULL) == LEVADA_OK && driver_major < NEWEST_MAJOR ? driver_major : NEWEST_MAJOR;
}

levada_status toolkit_open(const char *name, const library_symbol *symbols, size_t count, void *table,
                           void **out_handle, levada_error *error) {
  const char *home = secure_getenv("CUDA_HOME");
  if (home && !*home) home = NULL;
  const char *places[][2] = {{"", ""}, {home, "/lib64/"}, {home, "/lib/"}, {"/usr/local/cuda", "/lib64/"}};
  enum { MOST = COUNT_OF(places) * (NEWEST_MAJOR - OLDEST_MAJOR + 1) };
  char storage[MOST][PATH_MAX];
  const char *paths[MOST + 1] = {0};
  size_t used = 0;
  for (int major = newest_usable_major(); major >= OLDEST_MAJOR; major--)
    for (size_t i = 0; i < COUNT_OF(places); i++) {
      if (!places[i][0]) continue;
      snprintf(storage[used], PATH_MAX, "%s%slib%s.so.%d", places[i][0], places[i][1], name, major);
      paths[used] = storage[used];
      used++;
    }
  levada_status status = library_open(name, paths, symbols, count, table, out_handle, error);
  if (status != LEVADA_OK && error)
    levada_fail(error, status, "%s; install the CUDA toolkit, version 12 or 13, or set CUDA_HOME", error->message);
  return status;
}
