#include "workloads/science/frame/lent.h"

#include "engine/base/error.h"
#include "workloads/science/apps.h"
#include "workloads/science/frame/wiring.h"

static array array_of(const levada_lent *lent) {
  return (array){{lent->shape, .complex_pairs = lent->complex_pairs}, lent->data};
}

levada_status levada_lent_flow(const char *actor, const char *path, const levada_lent *in, const levada_lent *tables,
                               size_t table_count, levada_lent *out_result, void ***out_place,
                               const levada_settings *settings, levada_flow **out_flow, levada_error *error) {
  *out_flow = NULL;
  const science_app *app = NULL;
  TRY(science_app_find(actor, &app, error));
  if (table_count > SCIENCE_MOST_TABLES)
    return levada_fail(error, LEVADA_INVALID, "%zu settings are arrays, which is more than %s takes", table_count,
                       actor);
  struct science_table lent[SCIENCE_MOST_TABLES] = {{0}};
  for (size_t t = 0; t < table_count; t++) lent[t] = (struct science_table){tables[t].key, array_of(&tables[t])};
  levada_flow *flow = NULL;
  TRY(flow_create(&flow, error));
  flow->unnamed = true;
  array given = path ? (array){0} : array_of(in);
  array_outlet taken, made;
  array_sink *sink = NULL;
  levada_status status = wiring_open(flow, "read", path, &given, &taken, error);
  if (status == LEVADA_OK) status = wiring_add_app(flow, "transform", app, settings, lent, &taken, &made, error);
  if (status == LEVADA_OK) status = wiring_add_sink(flow, "write", NULL, &made, &sink, error);
  if (status != LEVADA_OK) {
    flow_explain(flow, status, error);
    levada_flow_destroy(flow);
    return status;
  }
  *out_result = (levada_lent){NULL, made.stream.form.shape, made.stream.form.complex_pairs};
  out_result->work = made.task->work.bytes + made.task->work.operations;
  *out_place = &sink->data;
  *out_flow = flow;
  return LEVADA_OK;
}
