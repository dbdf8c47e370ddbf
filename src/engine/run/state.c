// Saving and loading. A whole job is these tensors:
//
//   actor/NAME/...   what each actor saves
//   tokens/CHANNEL   U8[count, token bytes], the tokens that some reader has yet to take
//   waiting/CHANNEL  U64[readers], how many of the last of them each reader has yet to take
//   finished         U8[actors]
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "engine/run/channel.h"
#include "engine/run/instance.h"
#include "engine/run/stage.h"
#include "engine/run/sweep.h"

#include <inttypes.h>
#include <string.h>

static levada_status save_actor(const instance *self, levada_tensors *tensors, levada_error *error) {
  levada_error cause = {0};
  levada_status status = self->variant->save ? self->variant->save(self->state, tensors, &cause) : LEVADA_OK;
  return status == LEVADA_OK ? status : levada_fail(error, status, "actor '%s': %s", self->actor->name, cause.message);
}

static levada_status load_actor(const instance *self, const levada_tensors *tensors, levada_error *error) {
  levada_error cause = {0};
  levada_status status = self->variant->load ? self->variant->load(self->state, tensors, &cause) : LEVADA_OK;
  if (status == LEVADA_OK) status = queue_finish(self->queue, &cause);
  return status == LEVADA_OK ? status : levada_fail(error, status, "actor '%s': %s", self->actor->name, cause.message);
}

// Exactly one of `to` and `from` is given.
static levada_status transfer_actor(const instance *self, levada_tensors *to, const levada_tensors *from,
                                    levada_error *error) {
  if (actor_has(self->actor, LEVADA_STATEFUL) && !(self->variant->save && self->variant->load))
    return levada_fail(error, LEVADA_INVALID, "actor '%s' has state, but cannot save and load it", self->actor->name);
  text prefix = {0};
  text_append(&prefix, "actor/%s/", self->actor->name);
  levada_tensors *own = NULL;
  levada_status status = prefix.failed ? fail_memory(error, "a name") : tensors_create_borrowing(&own, error);
  if (status == LEVADA_OK && to) own->borrows = to->borrows;
  if (status == LEVADA_OK)
    status = to ? save_actor(self, own, error) : tensors_put_all(own, "", from, prefix.data, error);
  if (status == LEVADA_OK) status = to ? tensors_hand_over(to, prefix.data, own, error) : load_actor(self, own, error);
  levada_tensors_destroy(own);
  text_deinit(&prefix);
  return status;
}

static levada_status save_channel(const channel *pipe, const char *tokens_name, const char *waiting_name,
                                  levada_tensors *tensors, levada_error *error) {
  size_t readers = pipe->graph->reader_count;
  void *tokens = NULL, *waiting = NULL;
  TRY(levada_tensors_add(tensors, waiting_name, &(levada_shape){LEVADA_U64, 1, {readers}}, &waiting, error));
  for (size_t r = 0; r < readers; r++) ((uint64_t *)waiting)[r] = channel_waiting(pipe, r);
  levada_shape shape = {LEVADA_U8, 2, {channel_held(pipe), pipe->graph->writer->token_bytes}};
  TRY(levada_tensors_add(tensors, tokens_name, &shape, &tokens, error));
  return channel_read(pipe, tokens, error);
}

static levada_status load_channel(channel *pipe, const char *tokens_name, const char *waiting_name,
                                  const levada_tensors *tensors, levada_error *error) {
  const graph_channel *graph = pipe->graph;
  const void *tokens = NULL, *data = NULL;
  TRY(levada_tensors_get(tensors, waiting_name, &(levada_shape){LEVADA_U64, 1, {graph->reader_count}}, &data, error));
  const uint64_t *waiting = data;
  size_t held = 0, most = pipe->ring ? pipe->ring->capacity : graph->initial;
  for (size_t r = 0; r < graph->reader_count; r++) {
    const instance *reader = graph->readers[r]->actor->instance, *writer = graph->writer->actor->instance;
    const size_t *stage_of = reader->worker->job->schedule.stage_of;
    bool exact =
        stage_of[reader->actor->id] != GRAPH_NONE && stage_of[reader->actor->id] == stage_of[writer->actor->id];
    exact = (exact || !reader->worker->job->dynamic) && !instance_finished(reader) && !instance_finished(writer);
    if (exact ? waiting[r] != graph->initial : pipe->ring && waiting[r] > most)
      return levada_fail(error, LEVADA_INVALID, "channel '%s' was saved with %" PRIu64 " tokens: expected %s%zu",
                         graph->writer->name, waiting[r], exact ? "" : "at most ", exact ? graph->initial : most);
    held = size_max(held, waiting[r]);
  }
  levada_shape shape = {LEVADA_U8, 2, {held, graph->writer->token_bytes}};
  TRY(levada_tensors_get(tensors, tokens_name, &shape, &tokens, error));
  TRY(channel_fill(pipe, tokens, size_min(held, most), error));
  for (size_t r = 0; pipe->ring && r < graph->reader_count; r++)
    ring_advance(pipe->ring, &pipe->ring->readers[r], held - waiting[r]);
  return LEVADA_OK;
}

// Exactly one of `to` and `from` is given.
static levada_status transfer_channel(channel *pipe, levada_tensors *to, const levada_tensors *from,
                                      levada_error *error) {
  text tokens = {0}, waiting = {0};
  text_append(&tokens, "tokens/%s", pipe->graph->writer->name);
  text_append(&waiting, "waiting/%s", pipe->graph->writer->name);
  levada_status status = tokens.failed || waiting.failed ? fail_memory(error, "a name")
                         : to                            ? save_channel(pipe, tokens.data, waiting.data, to, error)
                                                         : load_channel(pipe, tokens.data, waiting.data, from, error);
  text_deinit(&tokens);
  text_deinit(&waiting);
  return status;
}

static levada_status save_job(levada_job *job, levada_tensors *tensors, levada_error *error) {
  if (job->failed)
    return levada_fail(error, LEVADA_INVALID, "a run or load failed, so only single actors can be saved");
  for (size_t s = 0; s < job->schedule.stage_count; s++)
    if (!stage_settled(job->stages[s]))
      return levada_fail(error, LEVADA_INVALID, "the job cannot be saved while actor '%s' is inside an iteration",
                         job->stages[s]->members[0]->actor->name);
  size_t actors = job->graph->actor_count;
  void *finished = NULL;
  TRY(levada_tensors_add(tensors, "finished", &(levada_shape){LEVADA_U8, 1, {actors}}, &finished, error));
  for (size_t a = 0; a < actors; a++) {
    ((uint8_t *)finished)[a] = instance_finished(&job->instances[a]);
    TRY(transfer_actor(&job->instances[a], tensors, NULL, error));
  }
  for (size_t c = 0; c < job->graph->channel_count; c++) TRY(transfer_channel(&job->channels[c], tensors, NULL, error));
  return LEVADA_OK;
}

static void restart_stage(stage *self) {
  self->running = NULL;
  self->next = 0;
  self->draining = false;
  for (size_t m = 0; m < self->member_count && !self->draining; m++)
    if (instance_finished(self->members[m])) drain_begin(self);
}

static levada_status load_job(levada_job *job, const levada_tensors *tensors, levada_error *error) {
  size_t actors = job->graph->actor_count;
  const void *finished = NULL;
  TRY(levada_tensors_get(tensors, "finished", &(levada_shape){LEVADA_U8, 1, {actors}}, &finished, error));
  job->failed = true; // Until all of it is in place.
  for (size_t a = 0; a < actors; a++) {
    atomic_store(&job->instances[a].finished, ((const uint8_t *)finished)[a] != 0);
    TRY(transfer_actor(&job->instances[a], NULL, tensors, error));
  }
  for (size_t c = 0; c < job->graph->channel_count; c++) TRY(transfer_channel(&job->channels[c], NULL, tensors, error));
  for (size_t a = 0; a < actors; a++)
    if (instance_finished(&job->instances[a])) instance_finish(&job->instances[a]);
  for (size_t s = 0; s < job->schedule.stage_count; s++) restart_stage(job->stages[s]);
  job->failed = false;
  return LEVADA_OK;
}

levada_status levada_job_save(levada_job *job, const char *actor, levada_tensors *tensors, levada_error *error) {
  if (!tensors) return levada_fail(error, LEVADA_INVALID, "there are no tensors to save to");
  if (!actor) return save_job(job, tensors, error);
  levada_actor *found = NULL;
  TRY(graph_find(job->graph, actor, &found, error));
  return save_actor(found->instance, tensors, error);
}

levada_status levada_job_load(levada_job *job, const char *actor, const levada_tensors *tensors, levada_error *error) {
  if (!tensors) return levada_fail(error, LEVADA_INVALID, "there are no tensors to load from");
  if (!actor) return load_job(job, tensors, error);
  levada_actor *found = NULL;
  TRY(graph_find(job->graph, actor, &found, error));
  TRY(load_actor(found->instance, tensors, error));
  for (size_t p = 0; p < found->port_count; p++)
    if (found->ports[p].kind == LEVADA_VIEW) TRY(channel_refresh_view(found->instance->ports[p].channel, error));
  return LEVADA_OK;
}
