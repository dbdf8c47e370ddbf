#include "engine/device/cuda/compiler.h"

#include "engine/base/cache.h"
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/device/cuda/nvidia.h"
#include "engine/device/signals.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

extern const char embedded_prelude_cuda_cl[];

typedef struct nvrtc_api {
#define X(result, name, parameters) result(*name) parameters;
  NVRTC_FUNCTIONS(X)
#undef X
} nvrtc_api;

static nvrtc_api nvrtc;
static char version[24];
static levada_error outcome;

// NVRTC opens its other half by bare name, which fails when its folder is not on the loader's path.
static void load_builtins(void *handle) {
  char folder[PATH_MAX], path[PATH_MAX + 64];
  if (dlinfo(handle, RTLD_DI_ORIGIN, folder) != 0) return;
  snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%s", folder, version);
  dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void load(void) {
  static const library_symbol symbols[] = {
#define X(result, name, parameters) {"nvrtc" #name, offsetof(nvrtc_api, name)},
      NVRTC_FUNCTIONS(X)
#undef X
  };
  void *handle = NULL;
  if (toolkit_open("nvrtc", symbols, COUNT_OF(symbols), &nvrtc, &handle, &outcome) != LEVADA_OK) return;
  int major = 0, minor = 0;
  nvrtc.Version(&major, &minor);
  snprintf(version, sizeof version, "%d.%d", major, minor);
  load_builtins(handle);
}

levada_status cuda_compiler_load(levada_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return library_outcome(&outcome, error);
}

bool cuda_compiler_is_before(int major, int minor) {
  int own_major = 0, own_minor = 0;
  if (cuda_compiler_load(NULL) != LEVADA_OK) return false;
  nvrtc.Version(&own_major, &own_minor);
  return own_major < major || (own_major == major && own_minor < minor);
}

static levada_status check(nvrtcResult code, levada_error *error) {
  if (code == NVRTC_SUCCESS) return LEVADA_OK;
  levada_fail(error, LEVADA_DEVICE, "NVRTC %s failed: %s", version, nvrtc.GetErrorString(code));
  return LEVADA_DEVICE;
}

static levada_status fail_build(nvrtcProgram program, nvrtcResult code, levada_error *error) {
  size_t size_bytes = 0;
  nvrtc.GetProgramLogSize(program, &size_bytes);
  char *log = calloc(size_bytes + 1, 1);
  if (log) nvrtc.GetProgramLog(program, log);
  levada_fail(error, LEVADA_DEVICE, "a program does not compile with NVRTC %s:\n%s", version,
              log && *log ? log : nvrtc.GetErrorString(code));
  free(log);
  return LEVADA_DEVICE;
}

static levada_status compile(nvrtcProgram program, const char *const *options, char **out_cubin, size_t *out_size_bytes,
                             levada_error *error) {
  int count = 0;
  while (options[count]) count++;
  signals_save();
  nvrtcResult code = nvrtc.CompileProgram(program, count, options);
  signals_restore();
  if (code != NVRTC_SUCCESS) return fail_build(program, code, error);
  TRY(check(nvrtc.GetCUBINSize(program, out_size_bytes), error));
  *out_cubin = malloc(*out_size_bytes + 1);
  if (!*out_cubin) return fail_memory(error, "a compiled program");
  return check(nvrtc.GetCUBIN(program, *out_cubin), error);
}

static levada_status load_or_compile(const char *whole, unsigned architecture, bool fast_math, char **out_cubin,
                                     size_t *out_size_bytes, levada_error *error) {
  char target[48];
  snprintf(target, sizeof target, "--gpu-architecture=sm_%u", architecture);
  // NVRTC's own cache, from 12.9, was seen to answer a request for fast math with the precise code of the same text.
  const char *uncached = cuda_compiler_is_before(12, 9) ? NULL : "--no-cache";
  const char *precise[] = {version,
                           whole,
                           target,
                           "--std=c++17",
                           "--prec-div=true",
                           "--prec-sqrt=true",
                           "--ftz=false",
                           "--fmad=true",
                           "--disable-warnings",
                           uncached,
                           NULL};
  const char *fast[] = {version, whole, target, "--std=c++17", "--use_fast_math", "--disable-warnings", uncached, NULL};
  const char *const *inputs = fast_math ? fast : precise;
  const char *const *options = inputs + 2;
  cache_key key = cache_key_of("cuda", inputs);
  if (cache_load(key, out_cubin, out_size_bytes)) return LEVADA_OK;

  nvrtcProgram program = NULL;
  TRY(check(nvrtc.CreateProgram(&program, whole, "prelude", 0, NULL, NULL), error));
  levada_status status = compile(program, options, out_cubin, out_size_bytes, error);
  nvrtc.DestroyProgram(&program);
  if (status == LEVADA_OK) cache_store(key, *out_cubin, *out_size_bytes);
  return status;
}

static levada_status compile_source(const char *source, unsigned architecture, bool fast_math, char **out_cubin,
                                    size_t *out_size_bytes, levada_error *error) {
  *out_cubin = NULL;
  *out_size_bytes = 0;
  TRY(cuda_compiler_load(error));
  text whole = {0};
  text_append(&whole, "%s\n#line 1 \"program\"\n%s", embedded_prelude_cuda_cl, source);
  levada_status status = whole.failed
                             ? fail_memory(error, "a program's source")
                             : load_or_compile(whole.data, architecture, fast_math, out_cubin, out_size_bytes, error);
  text_deinit(&whole);
  if (status != LEVADA_OK) {
    free(*out_cubin);
    *out_cubin = NULL;
  }
  return status;
}

levada_status cuda_compile(const char *source, unsigned architecture, char **out_cubin, size_t *out_size_bytes,
                           levada_error *error) {
  return compile_source(source, architecture, false, out_cubin, out_size_bytes, error);
}

levada_status cuda_compile_fast(const char *source, unsigned architecture, char **out_cubin, size_t *out_size_bytes,
                                levada_error *error) {
  return compile_source(source, architecture, true, out_cubin, out_size_bytes, error);
}
