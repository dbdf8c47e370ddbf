// probe_safetensors IN OUT: reads a safetensors file and writes it again.
#include <levada/tensors.h>

#include <stdio.h>

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  levada_error error;
  levada_tensors *tensors = NULL;
  bool failed = levada_tensors_read(argv[1], &tensors, &error) || levada_tensors_write(tensors, argv[2], &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  levada_tensors_destroy(tensors);
  return failed ? 2 : 0;
}
