// Runs a kernel with a deliberate fault on opencl:0, to show that a checker finds it. Only for a simulated device.
//
//   probe_faults sound|global_race|shared_race|overrun
#include "engine/base/error.h"
#include "engine/device/device.h"

#include <stdio.h>
#include <string.h>

extern const char embedded_faults_cl[];

enum { THREADS = 16 };

static levada_status launch(levada_program *program, levada_buffer *buffer, const char *name, levada_error *error) {
  levada_kernel *kernel = NULL;
  TRY(levada_program_kernel(program, name, &kernel, error));
  return levada_kernel_launch(kernel, 1, THREADS, &(levada_argument){{buffer}}, 1, error);
}

int main(int argc, char **argv) {
  levada_error error = {.message = "expected a kernel's name, and Oclgrind as opencl:0"};
  levada_device *device = NULL;
  levada_program *program = NULL;
  levada_buffer *buffer = NULL;
  bool failed = argc != 2 || device_open((device_address){DEVICE_OPENCL, 0}, &device, &error) ||
                !strstr(device_describe(device)->name, "Oclgrind") ||
                levada_program_create(device, (const char *[]){embedded_faults_cl, NULL}, &program, &error) ||
                levada_buffer_create(device, THREADS * sizeof(int), &buffer, &error) ||
                launch(program, buffer, argv[1], &error) || device_wait(device, &error);
  if (failed) fprintf(stderr, "probe_faults: %s\n", error.message);
  levada_buffer_destroy(buffer);
  levada_program_destroy(program);
  device_close(device);
  return failed;
}
