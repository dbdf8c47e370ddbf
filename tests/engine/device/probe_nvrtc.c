// probe_nvrtc ARCHITECTURE FILE...
// Compiles each file of kernels, as LEVADA_DUMP_KERNELS writes them, for sm_ARCHITECTURE. Exits with 77 without NVRTC.
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/device/cuda/compiler.h"

#include <stdlib.h>
#include <string.h>

static levada_status compile_file(const char *path, unsigned architecture, levada_error *error) {
  char *source = NULL, *cubin = NULL;
  size_t size_bytes = 0;
  TRY(file_read(path, 1 << 26, &source, &size_bytes, error));
  bool fast = strstr(source, "#define LEVADA_FAST_MATH") != NULL;
  levada_status status = (fast ? cuda_compile_fast : cuda_compile)(source, architecture, &cubin, &size_bytes, error);
  if (status == LEVADA_OK) printf("%s: %zu bytes\n", path, size_bytes);
  free(cubin);
  free(source);
  return status;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fputs("usage: probe_nvrtc ARCHITECTURE FILE...\n", stderr);
    return 2;
  }
  levada_error error;
  if (cuda_compiler_load(&error) != LEVADA_OK) {
    fprintf(stderr, "%s\n", error.message);
    return 77;
  }
  int result = 0;
  for (int i = 2; i < argc; i++) {
    if (compile_file(argv[i], (unsigned)strtoul(argv[1], NULL, 10), &error) == LEVADA_OK) continue;
    fprintf(stderr, "%s: %s\n", argv[i], error.message);
    result = 1;
  }
  return result;
}
