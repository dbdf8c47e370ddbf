// probe_edges IN OUT DEVICE: writes the chunks of the edge list's transform as they are. The real writer hides whether
// the transform parsed them, since it reads any that were left as text.
#include "engine/base/error.h"
#include "workloads/convert/convert.h"
#include "workloads/convert/edges/edges.h"

#include <stdio.h>

static const levada_setting settings[] = {FLOW_WRITER_SETTINGS, {0}};
static const flow_writer writer = {FLOW_WRITER("write-edges", "Writes chunks of edges", settings), EDGES_PARSED,
                                   .write = flow_write_chunk};

static levada_status run(char **arguments, levada_flow **out_flow, levada_settings **out_options, levada_error *error) {
  convert_task task = task_edgelist;
  task.writer = &writer;
  TRY(levada_settings_create(out_options, error));
  TRY(levada_settings_set(*out_options, "device", arguments[3], error));
  TRY(flow_create(out_flow, error));
  TRY(convert_build(*out_flow, &task, arguments[1], arguments[2], NULL, error));
  return levada_flow_run(*out_flow, *out_options, NULL, error);
}

int main(int count, char **arguments) {
  if (count != 4) return 2;
  levada_error error;
  levada_flow *flow = NULL;
  levada_settings *options = NULL;
  levada_status status = run(arguments, &flow, &options, &error);
  levada_flow_destroy(flow);
  levada_settings_destroy(options);
  if (status != LEVADA_OK) fprintf(stderr, "%s\n", error.message);
  return status != LEVADA_OK;
}
