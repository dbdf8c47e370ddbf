// An ONNX network from file to file. Its input repeats a few pictures, so that every output can be checked.
#include "engine/base/error.h"
#include "workloads/bench/convnet.h"
#include "workloads/bench/workload.h"
#include "workloads/infer/stream.h"
#include "workloads/science/arrays/array.h"

#include <levada/random.h>

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define TOLERANCE 1e-4 // Of the largest output.

enum { PICTURES = 3 }; // No batch is a multiple of it.

typedef struct inference {
  convnet net;
  float pictures[PICTURES][CONVNET_INPUTS];
  double expected[PICTURES][CONVNET_OUTPUTS], largest;
  size_t items;
  const char *batch;
} inference;

static levada_status prepare(void *state, const char *folder, workload_size size, levada_error *error) {
  inference *self = state;
  self->items = size == WORKLOAD_EMULATED ? 8 : size == WORKLOAD_CPU ? 512 : 3072;
  self->batch = size == WORKLOAD_EMULATED ? "4" : size == WORKLOAD_CPU ? "8" : "256";
  TRY(convnet_write(&self->net, workload_file(folder, "net.onnx").text, error));
  array_form form = {{LEVADA_F32, 4, {self->items, CONVNET_CHANNELS, CONVNET_SIDE, CONVNET_SIDE}}};
  array_writer *writer = NULL;
  levada_status status = array_writer_open(workload_file(folder, "pictures.npy").text, &form, NULL, &writer, error);
  for (size_t i = 0; status == LEVADA_OK && i < self->items; i++)
    status = array_writer_append(writer, self->pictures[i % PICTURES], CONVNET_INPUTS, error);
  if (status == LEVADA_OK) status = array_writer_flush(writer, error);
  if (status == LEVADA_OK) status = array_writer_commit(writer, error);
  array_writer_close(writer);
  return status;
}

static levada_status compare(const inference *self, array_reader *reader, levada_error *error) {
  const levada_shape *shape = &array_reader_form(reader)->shape;
  if (shape->dtype != LEVADA_F32 || shape_elements(shape, 0) != self->items * CONVNET_OUTPUTS)
    return levada_fail(error, LEVADA_FAILED, "its output is %s: expected %d floats for each of %zu pictures",
                       shape_describe(shape).text, CONVNET_OUTPUTS, self->items);
  for (size_t item = 0; item < self->items; item++) {
    float found[CONVNET_OUTPUTS];
    const double *expected = self->expected[item % PICTURES];
    TRY(array_reader_next(reader, found, CONVNET_OUTPUTS, error));
    for (size_t i = 0; i < CONVNET_OUTPUTS; i++)
      if (!(fabs(found[i] - expected[i]) < TOLERANCE * self->largest))
        return levada_fail(error, LEVADA_FAILED, "output %zu of picture %zu is %.7g: expected %.7g", i, item, found[i],
                           expected[i]);
  }
  return LEVADA_OK;
}

static levada_status run(void *state, const char *folder, const levada_settings *options, workload_times *out_times,
                         levada_error *error) {
  const inference *self = state;
  workload_path in = workload_file(folder, "pictures.npy"), out = workload_file(folder, "features.npy");
  levada_settings *settings = NULL;
  levada_flow *flow = NULL;
  levada_status status =
      workload_settings(NULL, (const char *[]){"out", folder, "batch", self->batch, NULL}, &settings, error);
  if (status == LEVADA_OK)
    status =
        levada_flow_infer(workload_file(folder, "net.onnx").text, (const char *[]){in.text}, 1, settings, &flow, error);
  if (status == LEVADA_OK) status = workload_run_flow(flow, options, out_times, error);
  levada_settings_destroy(settings);
  out_times->items = (double)self->items;
  array_reader *reader = NULL;
  if (status == LEVADA_OK) status = array_reader_open(out.text, false, &reader, error);
  if (status == LEVADA_OK) status = compare(self, reader, error);
  array_reader_close(reader);
  unlink(out.text);
  return status;
}

static void make_pictures(inference *self) {
  levada_random random = levada_random_start(1, 1);
  for (size_t picture = 0; picture < PICTURES; picture++) {
    for (size_t i = 0; i < CONVNET_INPUTS; i++) self->pictures[picture][i] = (float)levada_random_normal(&random);
    convnet_compute(&self->net, self->pictures[picture], self->expected[picture]);
    for (size_t i = 0; i < CONVNET_OUTPUTS; i++) self->largest = fmax(self->largest, self->expected[picture][i]);
  }
}

levada_status bench_inference(bench *self, levada_error *error) {
  static const workload onnx = {"infer", "pictures", "five convolutions match plain C, to 1e-4", prepare, run};
  inference *state = calloc(1, sizeof *state);
  if (!state) return fail_memory(error, "a benchmark");
  levada_status status = convnet_init(&state->net, error);
  if (status == LEVADA_OK) make_pictures(state);
  if (status == LEVADA_OK) status = workload_report(self, &onnx, state, error);
  convnet_deinit(&state->net);
  free(state);
  return status;
}
