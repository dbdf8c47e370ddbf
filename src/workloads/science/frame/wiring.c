#include "workloads/science/frame/wiring.h"

#include "engine/base/error.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COPIED_BYTES = 1 << 20 }; // A token from a reader straight to a writer.

static const levada_actor *newest(const levada_flow *flow) { return flow->graph->actors[flow->graph->actor_count - 1]; }

static levada_status keep(levada_flow *flow, const void *item, size_t size_bytes, void *out_kept, levada_error *error) {
  void *kept = malloc(size_bytes);
  TRY(flow_own(flow, kept, free, error));
  memcpy(kept, item, size_bytes);
  memcpy(out_kept, (void *)&kept, sizeof kept);
  return LEVADA_OK;
}

static void close_source(void *item) {
  array_source *source = item;
  if (source->file) array_reader_close(source->file);
  free(source);
}

levada_status wiring_open(levada_flow *flow, const char *name, const char *path, const array *lent,
                          array_outlet *out_outlet, levada_error *error) {
  array_source *source = calloc(1, sizeof *source);
  TRY(flow_own(flow, source, close_source, error));
  source->flow = flow;
  array given = lent ? *lent : (array){0};
  source->data = path ? NULL : given.data;
  if (path) {
    TRY(keep(flow, path, strlen(path) + 1, (void *)&source->path, error));
    TRY(flow_note_file(flow, name, path, true, error));
    TRY(array_reader_open(path, false, &source->file, error));
  }
  const char *origin = !path ? "the input" : strcmp(path, "-") == 0 ? "standard input" : source->path;
  *out_outlet = (array_outlet){name, origin, {path ? *array_reader_form(source->file) : given.form}, .source = source};
  source->cast = (array_cast){out_outlet->stream.form, .origin = origin};
  return LEVADA_OK;
}

static levada_status add_source(levada_flow *flow, array_outlet *from, const array_cast *cast,
                                const array_stream *stream, double items, levada_error *error) {
  from->source->cast = *cast;
  from->source->stream = *stream;
  from->source->items = items;
  flow->reads_items = true;
  flow->items += items;
  flow->batches = fmax(flow->batches, (double)array_stream_tokens(stream));
  TRY(levada_graph_add(flow->graph, from->name, &array_source_type, NULL, from->source, error));
  from->port = newest(flow)->ports;
  return LEVADA_OK;
}

static bool same_tokens(const array_stream *a, const array_stream *b) {
  return a->form.shape.dtype == b->form.shape.dtype && array_stream_each(a) == array_stream_each(b) &&
         array_stream_tokens(a) == array_stream_tokens(b);
}

// Gives a port that has the array as `stream`. A reader casts for its first taker, and shares its port with those that
// take the same. Any other gets a reader of its own, so that it has the file's values and not the first taker's.
static levada_status supply(levada_flow *flow, const char *taker, array_outlet *from, const array_cast *cast,
                            const array_stream *stream, double items, const graph_port **out_port,
                            levada_error *error) {
  const array_source *source = from->source;
  if (source && !from->port) TRY(add_source(flow, from, cast, stream, items, error));
  *out_port = from->port;
  if (source
          ? same_tokens(&source->stream, stream) && source->cast.truth == cast->truth && source->cast.luma == cast->luma
          : same_tokens(&from->stream, stream) && cast_keeps(cast))
    return LEVADA_OK;
  char name[GRAPH_MAX_NAME + 1];
  snprintf(name, sizeof name, "%s/in", taker);
  if (source) {
    array_outlet second;
    if (output_is_pipe(source->path))
      return levada_fail(error, LEVADA_INVALID, "%s is a pipe, which its readers would each have to read: name a file",
                         from->origin);
    TRY(wiring_open(flow, name, source->path, NULL, &second, error));
    TRY(add_source(flow, &second, cast, stream, 0, error));
    *out_port = second.port;
    return LEVADA_OK;
  }
  array_recast *recast = NULL;
  TRY(keep(flow, &(array_recast){*cast, from->stream, *stream}, sizeof *recast, (void *)&recast, error));
  TRY(levada_graph_add(flow->graph, name, &array_recast_type, NULL, recast, error));
  *out_port = &newest(flow)->ports[1];
  return levada_graph_connect(flow->graph, from->port->name, newest(flow)->ports[0].name, error);
}

static levada_status blame(const char *name, levada_status status, levada_error *error) {
  return status == LEVADA_OK || !error ? status : levada_fail(error, status, "actor '%s': %s", name, error->message);
}

levada_status wiring_add_app(levada_flow *flow, const char *name, const science_app *app,
                             const levada_settings *settings, const struct science_table *tables, array_outlet *from,
                             array_outlet *out_outlet, levada_error *error) {
  science_task *task = NULL;
  TRY(blame(name, task_create(flow, name, app, settings, tables, &from->stream.form, from->origin, &task, error),
            error));
  const graph_port *port = NULL;
  array_stream in = task_in(task);
  TRY(supply(flow, name, from, &task->frame->cast, &in, task->items, &port, error));
  TRY(levada_graph_add(flow->graph, name, &app->type, settings, task, error));
  const graph_port *ports = newest(flow)->ports;
  *out_outlet = (array_outlet){name, ports[1].name, task_out(task), &ports[1], .task = task};
  return levada_graph_connect(flow->graph, port->name, ports[0].name, error);
}

static levada_status name_file(levada_flow *flow, const char *name, const levada_settings *settings, array_sink *sink,
                               levada_error *error) {
  const char *path = levada_settings_get(settings, "path");
  if (levada_settings_get(settings, "rate"))
    TRY(levada_settings_number(settings, "rate", 1, INT32_MAX, &sink->stream.form.rate, error));
  TRY(array_writer_check(path, &sink->stream.form, error));
  TRY(keep(flow, path, strlen(path) + 1, (void *)&sink->path, error));
  if (!json_object_get(flow->results, "outputs")) json_object_set_new(flow->results, "outputs", json_array());
  if (strcmp(path, "-") != 0) json_array_append_new(json_object_get(flow->results, "outputs"), flow_json_text(path));
  return flow_note_file(flow, name, path, false, error);
}

levada_status wiring_add_sink(levada_flow *flow, const char *name, const levada_settings *settings, array_outlet *from,
                              array_sink **out_sink, levada_error *error) {
  array_sink *sink = NULL;
  TRY(keep(flow, &(array_sink){flow, .stream = from->stream}, sizeof *sink, (void *)&sink, error));
  const array_form *form = &from->stream.form;
  if (from->source && form->shape.rank) {
    size_t row_bytes = shape_elements(&form->shape, 1) * array_element_bytes(form);
    sink->stream.step = size_min(size_max(COPIED_BYTES / size_max(row_bytes, 1), 1), array_rows(form));
  }
  if (levada_settings_get(settings, "path")) TRY(blame(name, name_file(flow, name, settings, sink, error), error));
  const graph_port *port = NULL;
  array_cast cast = {*form, form->shape.dtype, .origin = from->origin};
  TRY(supply(flow, name, from, &cast, &sink->stream, (double)array_elements(form), &port, error));
  TRY(levada_graph_add(flow->graph, name, &array_sink_type, settings, sink, error));
  if (out_sink) *out_sink = sink;
  return levada_graph_connect(flow->graph, port->name, newest(flow)->ports[0].name, error);
}
