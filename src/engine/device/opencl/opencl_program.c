// Building programs, through the cache, and launching their kernels.
#include "engine/base/cache.h"
#include "engine/device/opencl/opencl.h"
#include "engine/device/signals.h"

#include <stdlib.h>

extern const char embedded_prelude_opencl_cl[];

// Warnings are off because PoCL prints their count.
static const char *options_of(const opencl_unit *unit, bool fast_math) {
  if (fast_math) return "-cl-std=CL1.2 -w -cl-fast-relaxed-math";
  cl_device_fp_config config = 0;
  opencl.GetDeviceInfo(unit->id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof config, &config, NULL);
  return config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                                                      : "-cl-std=CL1.2 -w";
}

static cache_key key_of(const opencl_unit *unit, const char *options, const char *source) {
  char name[256], version[256], driver[256];
  opencl_device_text(unit->id, CL_DEVICE_NAME, name, sizeof name);
  opencl_device_text(unit->id, CL_DEVICE_VERSION, version, sizeof version);
  opencl_device_text(unit->id, CL_DRIVER_VERSION, driver, sizeof driver);
  return cache_key_of("opencl",
                      (const char *[]){name, version, driver, options, embedded_prelude_opencl_cl, source, NULL});
}

// Null on a miss, or when the driver refuses the entry.
static cl_program load_binary(const opencl_unit *unit, const char *options, cache_key key) {
  char *binary = NULL;
  size_t size_bytes = 0;
  if (!cache_load(key, &binary, &size_bytes)) return NULL;
  const unsigned char *bytes = (const unsigned char *)binary;
  cl_program handle = opencl.CreateProgramWithBinary(unit->context, 1, &unit->id, &size_bytes, &bytes, NULL, NULL);
  free(binary);
  if (!handle || opencl.BuildProgram(handle, 1, &unit->id, options, NULL, NULL) == CL_SUCCESS) return handle;
  opencl.ReleaseProgram(handle);
  return NULL;
}

static void store_binary(cl_program handle, cache_key key) {
  size_t size_bytes = 0;
  opencl.GetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, sizeof size_bytes, &size_bytes, NULL);
  unsigned char *binary = size_bytes > 0 ? malloc(size_bytes) : NULL;
  if (binary && opencl.GetProgramInfo(handle, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
    cache_store(key, binary, size_bytes);
  free(binary);
}

static levada_status fail_build(const levada_program *program, cl_device_id id, levada_error *error) {
  size_t size_bytes = 0;
  opencl.GetProgramBuildInfo(program->native, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size_bytes);
  char *log = calloc(size_bytes + 1, 1);
  if (log) opencl.GetProgramBuildInfo(program->native, id, CL_PROGRAM_BUILD_LOG, size_bytes, log, NULL);
  levada_fail(error, LEVADA_DEVICE, "a program does not compile for %s:\n%s", program->device->info.id, log ? log : "");
  free(log);
  return LEVADA_DEVICE;
}

static levada_status load_or_compile(levada_program *program, const char *source, levada_error *error) {
  const opencl_unit *unit = opencl_queue_of(program->device)->unit;
  const char *options = options_of(unit, program->fast_math);
  cache_key key = key_of(unit, options, source);
  program->native = load_binary(unit, options, key);
  if (program->native) return LEVADA_OK;

  const char *parts[] = {embedded_prelude_opencl_cl, "\n#line 1 \"program\"\n", source};
  cl_int code = CL_SUCCESS;
  program->native = opencl.CreateProgramWithSource(unit->context, COUNT_OF(parts), parts, NULL, &code);
  TRY(opencl_check(code, "clCreateProgramWithSource", error));
  code = opencl.BuildProgram(program->native, 1, &unit->id, options, NULL, NULL);
  if (code == CL_BUILD_PROGRAM_FAILURE) return fail_build(program, unit->id, error);
  TRY(opencl_check(code, "clBuildProgram", error));
  store_binary(program->native, key);
  return LEVADA_OK;
}

static levada_status build(levada_program *program, const char *source, levada_error *error) {
  signals_save();
  levada_status status = load_or_compile(program, source, error);
  signals_restore();
  return status;
}

static void release(levada_program *program) {
  for (levada_kernel *kernel = program->kernels; kernel; kernel = kernel->next) opencl.ReleaseKernel(kernel->native);
  if (program->native) opencl.ReleaseProgram(program->native);
}

static levada_status find(levada_kernel *kernel, levada_error *error) {
  cl_int code = CL_SUCCESS;
  kernel->native = opencl.CreateKernel(kernel->program->native, kernel->name, &code);
  if (code == CL_INVALID_KERNEL_NAME) return kernel_fail_missing(kernel, error);
  // Not CL_KERNEL_WORK_GROUP_SIZE, which a driver may set below what the kernel can run with.
  kernel->block_threads = kernel->program->device->info.block_threads;
  return opencl_check(code, "clCreateKernel", error);
}

// A buffer takes two parameters, as LEVADA_BUFFER declares.
static cl_int set_argument(cl_kernel handle, cl_uint *slot, const levada_argument *argument) {
  if (argument->value) return opencl.SetKernelArg(handle, (*slot)++, argument->value_bytes, argument->value);
  cl_mem memory = opencl_memory_of(argument->memory.buffer);
  cl_ulong offset_bytes = memory ? argument->memory.offset_bytes : 0;
  cl_int code = opencl.SetKernelArg(handle, (*slot)++, sizeof(cl_mem), &memory);
  return code == CL_SUCCESS ? opencl.SetKernelArg(handle, (*slot)++, sizeof offset_bytes, &offset_bytes) : code;
}

static levada_status set_arguments(cl_kernel handle, const device_launch *launch, levada_error *error) {
  cl_uint slots = 0, expected = 0;
  TRY(OPENCL_CALL(error, GetKernelInfo, handle, CL_KERNEL_NUM_ARGS, sizeof expected, &expected, NULL));
  for (size_t i = 0; i < launch->argument_count; i++) slots += launch->arguments[i].value ? 1 : 2;
  if (slots != expected) // Or those left out would keep the values of the last launch.
    return levada_fail(error, LEVADA_INVALID, "its %zu arguments fill %u parameters: expected %u, with two to a buffer",
                       launch->argument_count, slots, expected);
  cl_uint slot = 0;
  for (size_t i = 0; i < launch->argument_count; i++) {
    cl_int code = set_argument(handle, &slot, &launch->arguments[i]);
    if (code != CL_SUCCESS)
      return levada_fail(error, LEVADA_INVALID, "argument %zu does not fit its parameter (OpenCL error %d)", i, code);
  }
  return LEVADA_OK;
}

static levada_status launch_kernel(const device_launch *launch, levada_error *error) {
  cl_kernel handle = launch->prepared ? launch->prepared : launch->kernel->native;
  if (!launch->prepared) TRY(set_arguments(handle, launch, error));
  size_t all_threads = launch->blocks * launch->threads;
  return OPENCL_CALL(error, EnqueueNDRangeKernel, opencl_queue_of(launch->kernel->program->device)->handle, handle, 1,
                     NULL, &all_threads, &launch->threads, 0, NULL, NULL);
}

static void release_prepared(void *prepared) { opencl.ReleaseKernel(prepared); }

// A kernel object keeps its arguments, so each recorded launch gets one of its own.
static levada_status prepare(device_launch *launch, levada_error *error) {
  cl_int code = CL_SUCCESS;
  launch->prepared = opencl.CreateKernel(launch->kernel->program->native, launch->kernel->name, &code);
  TRY(opencl_check(code, "clCreateKernel", error));
  levada_status status = set_arguments(launch->prepared, launch, error);
  if (status != LEVADA_OK) release_prepared(launch->prepared);
  return status;
}

const kernel_ops opencl_kernel_ops = {build, release, find, launch_kernel, prepare, release_prepared};
