// probe_arrays [--indices] [--stop] [--rate HZ] [--columns A,B] [--rows N] IN OUT [IN OUT]...
// Copies each array file, N rows at a time, and prints a line for each: its form, or why it was refused.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/infer/stream.h"
#include "workloads/science/arrays/array.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct copy {
  bool indices;
  atomic_bool stop;
  double rate;
  size_t rows;
  const char *columns[16];
  array_reader *reader;
  array_writer *writer;
  void *data;
} copy;

static levada_status run(copy *self, const char *from, const char *to, levada_error *error) {
  TRY(array_reader_open(from, self->indices, &self->reader, error));
  array_reader_watch(self->reader, &self->stop);
  array_form form = *array_reader_form(self->reader);
  if (self->rate) form.rate = self->rate;
  if (self->columns[0]) form.columns = self->columns;
  TRY(array_writer_open(to, &form, NULL, &self->writer, error));
  size_t left = shape_elements(&form.shape, 0);
  size_t step = self->rows ? size_min(left, self->rows * shape_elements(&form.shape, 1)) : left;
  self->data = step < (size_t)1 << 32 ? malloc(step * dtype_bytes(form.shape.dtype) + !step) : NULL;
  if (!self->data) return fail_memory(error, from);
  for (; left; left -= step) {
    step = size_min(step, left);
    TRY(array_reader_next(self->reader, self->data, step, error));
    TRY(array_writer_append(self->writer, self->data, step, error));
  }
  TRY(array_writer_flush(self->writer, error));
  TRY(array_writer_commit(self->writer, error));
  fprintf(stderr, "ok %s%s%s rate=%ld\n", shape_describe(&form.shape).text, form.colour ? " colour" : "",
          form.complex_pairs ? " complex" : "", (long)form.rate);
  return LEVADA_OK;
}

int main(int count, char **words) {
  setlocale(LC_ALL, "");
  copy options = {0};
  int at = 1, failed = 0;
  for (; at + 1 < count && strncmp(words[at], "--", 2) == 0; at++) {
    const char *option = words[at] + 2;
    if (strcmp(option, "indices") == 0) options.indices = true;
    if (strcmp(option, "stop") == 0) options.stop = true;
    if (strcmp(option, "rate") == 0) options.rate = strtod(words[++at], NULL);
    if (strcmp(option, "rows") == 0) options.rows = strtoul(words[++at], NULL, 10);
    if (strcmp(option, "columns") != 0) continue;
    char *rest = words[++at];
    for (size_t i = 0; rest && i + 1 < COUNT_OF(options.columns); i++) options.columns[i] = strsep(&rest, ",");
  }
  for (; at + 1 < count; at += 2) {
    copy self = options;
    levada_error error = {0};
    if (run(&self, words[at], words[at + 1], &error) != LEVADA_OK) {
      fprintf(stderr, "refused %s\n", error.message);
      failed = 1;
    }
    array_reader_close(self.reader);
    array_writer_close(self.writer);
    free(self.data);
  }
  return failed;
}
