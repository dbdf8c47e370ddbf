// sample FORMAT BYTES FILE: writes the random input that `levada bench` converts.
#include "workloads/convert/task.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  levada_error error;
  const convert_task *task = NULL;
  output *out = NULL;
  bool failed = convert_find_task(argv[1], &task, &error) || output_open(argv[3], true, &out, &error) ||
                task->make_sample(out, strtoull(argv[2], NULL, 10), 1, &error) || output_commit(out, &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  output_close(out);
  return failed;
}
