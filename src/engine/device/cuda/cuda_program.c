// Loading compiled programs and launching their kernels.
#include "engine/base/sizes.h"
#include "engine/device/cuda/compiler.h"
#include "engine/device/cuda/cuda_backend.h"

#include <stdlib.h>

typedef struct cuda_kernel {
  CUfunction function;
  bool described; // The driver told us the parameters.
  size_t parameter_count, parameter_bytes[MAX_ARGUMENTS + 1];
} cuda_kernel;

static levada_status build(levada_program *program, const char *source, levada_error *error) {
  char *cubin = NULL;
  size_t size_bytes = 0;
  const cuda_queue *queue = program->device->native;
  TRY((program->fast_math ? cuda_compile_fast : cuda_compile)(source, queue->architecture, &cubin, &size_bytes, error));
  CUmodule module = NULL;
  cuda_enter(program->device);
  levada_status status = CUDA_CALL(error, ModuleLoadData, &module, cubin);
  free(cubin);
  if (status == LEVADA_OK) program->native = module;
  return status;
}

static void release(levada_program *program) {
  for (levada_kernel *kernel = program->kernels; kernel; kernel = kernel->next) free(kernel->native);
  cuda_enter(program->device);
  if (program->native) cuda.ModuleUnload(program->native);
}

// The driver gives no count: it refuses the index after the last.
static void describe_parameters(cuda_kernel *own) {
  if (!cuda.FuncGetParamInfo) return;
  for (size_t i = 0, offset = 0; i < COUNT_OF(own->parameter_bytes); i++) {
    CUresult code = cuda.FuncGetParamInfo(own->function, i, &offset, &own->parameter_bytes[i]);
    own->described = code == CUDA_SUCCESS || (code == CUDA_ERROR_INVALID_VALUE && i > 0);
    if (code != CUDA_SUCCESS) return;
    own->parameter_count = i + 1;
  }
}

static levada_status find(levada_kernel *kernel, levada_error *error) {
  cuda_enter(kernel->program->device);
  CUfunction function = NULL;
  CUresult code = cuda.ModuleGetFunction(&function, kernel->program->native, kernel->name);
  if (code == CUDA_ERROR_NOT_FOUND) return kernel_fail_missing(kernel, error);
  TRY(cuda_check(code, "cuModuleGetFunction", error));
  int threads = 0;
  TRY(CUDA_CALL(error, FuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
  kernel->block_threads = (size_t)threads;
  cuda_kernel *own = kernel->native = calloc(1, sizeof *own);
  if (!own) return fail_memory(error, "a kernel");
  own->function = function;
  describe_parameters(own);
  return LEVADA_OK;
}

// The driver would read as many bytes as the kernel declares, whatever it was given.
static levada_status check_arguments(const cuda_kernel *own, const device_launch *launch, levada_error *error) {
  if (launch->argument_count != own->parameter_count)
    return levada_fail(error, LEVADA_INVALID, "%zu arguments: expected %zu", launch->argument_count,
                       own->parameter_count);
  for (size_t i = 0; i < launch->argument_count; i++) {
    size_t size_bytes = launch->arguments[i].value ? launch->arguments[i].value_bytes : sizeof(void *);
    if (size_bytes != own->parameter_bytes[i])
      return levada_fail(error, LEVADA_INVALID, "argument %zu has %zu bytes: expected %zu", i, size_bytes,
                         own->parameter_bytes[i]);
  }
  return LEVADA_OK;
}

// Enough for a program's largest kernel and a plain one. The rest is the L1 cache.
static int shared_percent(const levada_program *program) {
  const device_info *info = &program->device->info;
  if (!program->extra_shared_bytes) return 50;
  return (int)size_min(divide_up(100 * (program->extra_shared_bytes + info->shared_bytes), info->extended_shared_bytes),
                       100);
}

static levada_status launch_kernel(const device_launch *launch, levada_error *error) {
  const cuda_kernel *own = launch->kernel->native;
  if (own->described) TRY(check_arguments(own, launch, error));
  void *pointers[MAX_ARGUMENTS], *parameters[MAX_ARGUMENTS];
  for (size_t i = 0; i < launch->argument_count; i++) {
    const levada_argument *argument = &launch->arguments[i];
    pointers[i] = argument->value ? NULL : cuda_pointer(argument->memory);
    parameters[i] = argument->value ? (void *)argument->value : (void *)&pointers[i];
  }
  const cuda_queue *queue = cuda_enter(launch->kernel->program->device);
  // Graphs take early launches from 12.3 on; only 12.4 shows in the driver's functions.
  bool early = launch->early && queue->architecture >= 90 && cuda.FuncGetParamInfo;
  // Kernels share a multiprocessor only while they divide its memory alike between sharing and caching.
  if (early)
    TRY(CUDA_CALL(error, FuncSetAttribute, own->function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                  shared_percent(launch->kernel->program)));
  unsigned extra_bytes = (unsigned)launch->kernel->extra_shared_bytes;
  if (extra_bytes)
    TRY(CUDA_CALL(error, FuncSetAttribute, own->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  (int)extra_bytes));
  cuda_launch_attribute overlap = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 1};
  CUlaunchConfig config = {
      {(unsigned)launch->blocks, 1, 1}, {(unsigned)launch->threads, 1, 1}, extra_bytes, queue->stream, &overlap, early};
  return CUDA_CALL(error, LaunchKernelEx, &config, own->function, launch->argument_count > 0 ? parameters : NULL, NULL);
}

const kernel_ops cuda_kernel_ops = {build, release, find, launch_kernel};
