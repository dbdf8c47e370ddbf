// The variant of every writer, and the writer of plain bytes.
#include "engine/base/error.h"
#include "engine/run/job.h"
#include "workloads/flow/flow.h"
#include "workloads/flow/ports.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct writer_state {
  writing writing;
  const flow_writer *kind;
  bool opened;
} writer_state;

static levada_status check(const levada_actor *actor, bool *out_seeks, levada_error *error) {
  const flow_writer *kind = (const flow_writer *)actor->type;
  if (!levada_settings_get(actor->settings, "path")) return levada_fail(error, LEVADA_INVALID, "path is not set");
  return kind->check ? kind->check(actor->settings, out_seeks, error) : LEVADA_OK;
}

levada_status flow_describe_writer(levada_actor *actor, levada_error *error) {
  size_t room = 0;
  bool seeks = false;
  TRY(check(actor, &seeks, error));
  TRY(port_take_room(actor, &room, error));
  port_set_room(actor, 0, room);
  return LEVADA_OK;
}

// Follows first inputs upstream.
static const char *name_source(const levada_actor *actor) {
  for (size_t steps = 0; !flow_is_reader(actor->type) && steps < GRAPH_MAX_ACTORS; steps++) {
    const graph_port *port = actor->ports, *end = port + actor->port_count;
    while (port < end && !port->input) port++;
    if (port == end) return actor->name;
    actor = port->channel->writer->actor;
  }
  const char *path = flow_is_reader(actor->type) ? levada_settings_get(actor->settings, "path") : actor->name;
  return strcmp(path, "-") == 0 ? "standard input" : path;
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  writer_state *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a writer");
  const char *path = levada_settings_get(actor->settings, "path");
  *self = (writer_state){{actor, actor->settings, path, name_source(actor)}, (const flow_writer *)actor->type};
  self->writing.state = calloc(1, self->kind->state_bytes + 1);
  if (!self->writing.state) return fail_memory(error, "a writer");
  TRY(flow_isa(&self->writing.isa, error));
  bool seeks = false, folder = self->kind->commit_folder && *path && path[strlen(path) - 1] == '/';
  TRY(check(actor, &seeks, error));
  struct stat about;
  if (self->kind->commit_folder && !folder && stat(path, &about) == 0 && S_ISDIR(about.st_mode))
    return levada_fail(error, LEVADA_IO, "cannot write %s: it is a folder; add a slash to write files in it", path);
  const levada_flow *flow = actor->context;
  if (job_actor_rehearsed(actor) && output_is_pipe(path))
    TRY(output_open_scratch(NULL, &self->writing.output, error));
  else if (!folder)
    TRY(output_open_watched(path, seeks, flow ? &flow->stop : NULL, &self->writing.output, error));
  self->opened = true;
  return self->kind->open ? self->kind->open(&self->writing, error) : LEVADA_OK;
}

static void destroy(void *state) {
  writer_state *self = state;
  if (self->opened && self->kind->close) self->kind->close(&self->writing);
  output_close(self->writing.output);
  free(self->writing.state);
  free(self);
}

static levada_outcome fire(levada_firing *firing) {
  writer_state *self = firing->state;
  levada_status status = port_check_chunks(firing);
  for (size_t i = 0; status == LEVADA_OK && i < firing->count; i++)
    if (port_chunk(firing, 0, i)->size_bytes)
      status = self->kind->write(&self->writing, port_chunk(firing, 0, i), firing->error);
  if (status == LEVADA_OK && self->writing.output) status = output_drain(self->writing.output, firing->error);
  return status == LEVADA_OK ? LEVADA_FIRED : LEVADA_ERROR;
}

static levada_status flush(void *state, levada_error *error) {
  writer_state *self = state;
  if (self->kind->flush) TRY(self->kind->flush(&self->writing, error));
  return self->writing.output ? output_drain(self->writing.output, error) : LEVADA_OK;
}

static levada_status commit(void *state, levada_error *error) {
  writer_state *self = state;
  return self->writing.output ? output_commit(self->writing.output, error)
                              : self->kind->commit_folder(&self->writing, error);
}

const levada_variant flow_writer_variant = {sizeof(levada_variant), fire, create, destroy, .flush = flush,
                                            .commit = commit};

levada_status flow_write_chunk(writing *self, const levada_chunk *chunk, levada_error *error) {
  return output_lend(self->output, chunk_view(chunk), chunk->size_bytes, error);
}

static const levada_setting settings[] = {FLOW_WRITER_SETTINGS, {0}};

const flow_writer flow_write_bytes = {FLOW_WRITER("write", "Writes chunks of bytes to a file or pipe", settings),
                                      FLOW_BYTES, .write = flow_write_chunk};
