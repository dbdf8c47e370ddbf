// Programs, their kernels and launches.
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/device/backend.h"
#include "engine/device/pipeline.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

levada_status device_dump_source(const char *source, const char *suffix, levada_error *error) {
  const char *folder = getenv("LEVADA_DUMP_KERNELS");
  if (!folder || !*folder) return LEVADA_OK;
  TRY(file_make_folders(folder, error));
  text path = {0};
  text_append(&path, "%s/%016" PRIx64 "%s", folder, (uint64_t)XXH3_64bits(source, strlen(source)), suffix);
  levada_status status =
      path.failed ? fail_memory(error, folder) : file_write(path.data, source, strlen(source), error);
  text_deinit(&path);
  return status;
}

static levada_status build(levada_program *program, const char *const *sources, levada_error *error) {
  text source = {0};
  for (; *sources; sources++) text_append(&source, "%s", *sources);
  text_append(&source, "\n");
  levada_status status =
      source.failed ? fail_memory(error, "a program's source") : device_dump_source(source.data, ".cl", error);
  if (status == LEVADA_OK) status = program->device->ops->kernels->build(program, source.data, error);
  text_deinit(&source);
  return status;
}

static levada_status create(levada_device *device, const char *const *sources, bool fast_math,
                            levada_program **out_program, levada_error *error) {
  *out_program = NULL;
  if (!device->ops->kernels)
    return levada_fail(error, LEVADA_DEVICE, "%s runs no kernels: use a CUDA or OpenCL device", device->info.id);
  TRY(device_check_running(device, "build a program", error));
  levada_program *program = calloc(1, sizeof *program);
  if (!program) return fail_memory(error, "a program");
  program->device = device_retain(device);
  program->fast_math = fast_math;
  levada_status status = build(program, sources, error);
  if (status == LEVADA_OK)
    *out_program = program;
  else
    levada_program_destroy(program);
  return status;
}

levada_status levada_program_create(levada_device *device, const char *const *sources, levada_program **out_program,
                                    levada_error *error) {
  return create(device, sources, false, out_program, error);
}

levada_status device_program_create_inexact(levada_device *device, const char *const *sources,
                                            levada_program **out_program, levada_error *error) {
  return create(device, sources, device_uses(device, FEATURE_FAST_MATH), out_program, error);
}

void levada_program_destroy(levada_program *program) {
  if (!program) return;
  program->device->ops->kernels->release(program);
  while (program->kernels) {
    levada_kernel *kernel = program->kernels;
    program->kernels = kernel->next;
    free(kernel->name);
    free(kernel);
  }
  device_close(program->device);
  free(program);
}

levada_status levada_program_kernel(levada_program *program, const char *name, levada_kernel **out_kernel,
                                    levada_error *error) {
  for (*out_kernel = program->kernels; *out_kernel; *out_kernel = (*out_kernel)->next)
    if (strcmp((*out_kernel)->name, name) == 0) return LEVADA_OK;
  levada_kernel *kernel = malloc(sizeof *kernel);
  if (!kernel) return fail_memory(error, "a kernel");
  *kernel = (levada_kernel){.program = program, .next = program->kernels, .name = strdup(name)};
  levada_status status =
      kernel->name ? program->device->ops->kernels->find(kernel, error) : fail_memory(error, "a kernel");
  if (status == LEVADA_OK) {
    *out_kernel = program->kernels = kernel;
    return LEVADA_OK;
  }
  free(kernel->name);
  free(kernel);
  return status;
}

levada_status kernel_fail_missing(const levada_kernel *kernel, levada_error *error) {
  return levada_fail(error, LEVADA_INVALID, "the program has no kernel named '%.100s'", kernel->name);
}

levada_status kernel_explain(const levada_kernel *kernel, levada_status status, levada_error *error) {
  if (status == LEVADA_OK || !error) return status;
  return levada_fail(error, status, "kernel %s on %s: %s", kernel->name, kernel->program->device->info.id,
                     error->message);
}

static levada_status check_launch(const device_launch *launch, levada_error *error) {
  const levada_kernel *kernel = launch->kernel;
  if (launch->threads == 0 || launch->threads > kernel->block_threads)
    return levada_fail(error, LEVADA_INVALID, "%zu threads in a block: expected 1 to %zu", launch->threads,
                       kernel->block_threads);
  if (launch->blocks > INT_MAX)
    return levada_fail(error, LEVADA_INVALID, "%zu blocks: expected at most %d", launch->blocks, INT_MAX);
  if (launch->argument_count > MAX_ARGUMENTS)
    return levada_fail(error, LEVADA_INVALID, "%zu arguments: expected at most %d", launch->argument_count,
                       MAX_ARGUMENTS);
  for (size_t i = 0; i < launch->argument_count; i++) {
    const levada_argument *argument = &launch->arguments[i];
    if (argument->value || !argument->memory.buffer) continue;
    TRY(device_check_memory(kernel->program->device, argument->memory, 0, "an argument", error));
    if (!buffer_in_reach(argument->memory.buffer))
      return levada_fail(error, LEVADA_INVALID, "argument %zu is in host memory that the device's kernels cannot reach",
                         i);
  }
  return LEVADA_OK;
}

static levada_status queue_launch(device_launch launch, levada_error *error) {
  levada_device *device = launch.kernel->program->device;
  TRY(kernel_explain(launch.kernel, check_launch(&launch, error), error));
  if (!launch.blocks) return LEVADA_OK;
  if (recording_is_listed(device)) return recording_add_launches(device->recording, &launch, 1, false, error);
  return kernel_explain(launch.kernel, device->ops->kernels->launch(&launch, error), error);
}

levada_status levada_kernel_launch(levada_kernel *kernel, size_t blocks, size_t threads,
                                   const levada_argument *arguments, size_t argument_count, levada_error *error) {
  return queue_launch((device_launch){kernel, blocks, threads, arguments, argument_count}, error);
}

levada_status device_launch_early(levada_kernel *kernel, size_t blocks, size_t threads,
                                  const levada_argument *arguments, size_t argument_count, levada_error *error) {
  return queue_launch((device_launch){kernel, blocks, threads, arguments, argument_count, .early = true}, error);
}

void device_extend_shared(levada_kernel *kernel, size_t size_bytes) {
  kernel->extra_shared_bytes = size_bytes;
  if (size_bytes > kernel->program->extra_shared_bytes) kernel->program->extra_shared_bytes = size_bytes;
}

levada_status device_launch_pipeline(const device_stage *stages, size_t count, levada_error *error) {
  if (count < 1 || count > PIPELINE_MOST_STAGES)
    return levada_fail(error, LEVADA_INVALID, "a pipeline of %zu stages: expected 1 to %d", count,
                       PIPELINE_MOST_STAGES);
  levada_device *device = stages->kernel->program->device;
  if (!device->info.pipelines)
    return levada_fail(error, LEVADA_DEVICE, "%s runs no pipelines: use an FPGA", device->info.id);
  device_launch launches[PIPELINE_MOST_STAGES];
  for (size_t i = 0; i < count; i++) {
    levada_kernel *kernel = stages[i].kernel;
    bool fits = kernel->program == stages->kernel->program;
    for (size_t before = 0; before < i; before++) fits &= stages[before].kernel != kernel;
    if (!fits)
      return levada_fail(error, LEVADA_INVALID, "stage %zu is %s: expected different kernels of one program", i,
                         kernel->name);
    launches[i] = (device_launch){kernel, 1, 1, stages[i].arguments, stages[i].argument_count};
    TRY(kernel_explain(kernel, check_launch(&launches[i], error), error));
  }
  return recording_is_listed(device) ? recording_add_launches(device->recording, launches, count, true, error)
                                     : device->ops->kernels->launch_together(launches, count, error);
}
