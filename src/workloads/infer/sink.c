#include "workloads/infer/sink.h"

#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/run/job.h"
#include "workloads/flow/ports.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

const levada_port sink_ports[] = {{"in", LEVADA_INPUT, {LEVADA_U8}, {1}}, {0}};

levada_status sink_describe(levada_actor *actor, levada_error *error) {
  const writer_task *task = actor->context;
  if (!task) return levada_fail(error, LEVADA_INVALID, "%s works only in a graph file", actor->type->name);
  if (shape_elements(&task->stream.token, 0)) levada_actor_set_shape(actor, 0, &task->stream.token);
  if (task->chunks.rank) levada_actor_set_shape(actor, 0, &task->chunks);
  if (task->chunks.rank) actor->ports[0].kind = LEVADA_CHUNK;
  return LEVADA_OK;
}

levada_status sink_init(sink *self, levada_actor *actor, levada_error *error) {
  const writer_task *task = actor->context;
  const char *path = levada_settings_get(actor->settings, "path");
  *self = (sink){task, .item_bytes = stream_item_elements(&task->stream) * dtype_bytes(task->stream.token.dtype)};
  if (task->chunks.rank) shape_bytes(&task->chunks, &self->room);
  if (!path) return LEVADA_OK;
  if (job_actor_rehearsed(actor)) return output_open_scratch(NULL, &self->file, error);
  if (task->folder) {
    self->made_folder = access(task->folder, F_OK) != 0;
    TRY(file_make_folders(task->folder, error));
  }
  return output_open_watched(path, true, &task->flow->stop, &self->file, error);
}

void sink_deinit(sink *self) {
  output_close(self->file);
  if (self->made_folder) rmdir(self->task->folder); // It stays if anything was committed.
}

levada_status sink_create(levada_actor *actor, void **out_state, levada_error *error) {
  *out_state = calloc(1, sizeof(sink));
  return *out_state ? sink_init(*out_state, actor, error) : fail_memory(error, "a writer");
}

void sink_destroy(void *state) {
  if (state) sink_deinit(state);
  free(state);
}

size_t sink_take(sink *self, const levada_firing *firing, size_t index, const uint8_t **out_data) {
  const writer_task *task = self->task;
  const levada_chunk *token = port_chunk(firing, 0, index);
  *out_data = self->room ? chunk_view(token) : (const uint8_t *)token;
  size_t bytes = self->room ? size_min(token->size_bytes, self->room) : stream_step(&task->stream) * self->item_bytes;
  if (task->stream.items != STREAM_UNKNOWN && !job_actor_rehearsed(firing->actor))
    bytes = size_min(bytes, task->stream.items * self->item_bytes - self->taken_bytes);
  self->taken_bytes += bytes;
  return bytes;
}

levada_status sink_count(const sink *self, uint64_t *out_items, levada_error *error) {
  uint64_t known = self->task->stream.items;
  const char *name = self->file ? output_name(self->file) : "the report";
  *out_items = self->item_bytes ? self->taken_bytes / self->item_bytes : known;
  if (self->item_bytes && self->taken_bytes % self->item_bytes)
    return levada_fail(error, LEVADA_INVALID, "the data for %s ends within an item of %zu bytes", name,
                       self->item_bytes);
  if (known == STREAM_UNKNOWN || *out_items == known) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "%s got %" PRIu64 " of its %" PRIu64 " items: an input ended early", name,
                     *out_items, known);
}

levada_status sink_commit(void *state, levada_error *error) {
  sink *self = state;
  return self->file ? output_commit(self->file, error) : LEVADA_OK;
}

levada_status infer_add_writer(levada_flow *flow, const char *name, const levada_actor_type *type,
                               const levada_settings *settings, const writer_task *task, levada_error *error) {
  writer_task *kept = malloc(sizeof *kept);
  TRY(flow_own(flow, kept, free, error));
  *kept = *task;
  kept->flow = flow;
  const char *path = levada_settings_get(settings, "path"), *names = levada_settings_get(settings, "labels_path");
  if (path && !task->dry && picture_is_at(path)) // There may be too many pictures to compare each with it.
    return levada_fail(error, LEVADA_INVALID, "%s is a picture: give the output another name", path);
  if (path) TRY(flow_note_file(flow, name, path, false, error));
  if (names) TRY(flow_note_file(flow, name, names, true, error));
  return flow_explain(flow, levada_graph_add(flow->graph, name, type, settings, kept, error), error);
}
