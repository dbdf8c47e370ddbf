#include "engine/run/cluster/outpost.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/graph/graph.h"
#include "engine/graph/travel.h"
#include "engine/run/cluster/post.h"
#include "engine/run/cluster/roster.h"

#include <stdlib.h>

struct outpost {
  outpost *next;
  uint64_t topic;
  const actor_travel *travel;
  travel_arrival arrival;
  levada_actor *actor;
  size_t reply_bytes; // The latest firing's, so that the next finds a letter with room.
};

static outpost **find(outpost **list, uint64_t topic) {
  while (*list && topic && (*list)->topic != topic) list = &(*list)->next;
  return list;
}

void outpost_close(outpost **list, uint64_t topic) {
  for (outpost **at = find(list, topic); *at; at = find(at, topic)) {
    outpost *gone = *at;
    *at = gone->next;
    actor_destroy(gone->actor);
    if (gone->arrival.context) gone->travel->release(&gone->arrival);
    free(gone);
  }
}

static levada_status open_at(outpost **end, size_t modes, letter *order, const levada_catalogue *catalogue,
                             const levada_settings *options, levada_error *error) {
  outpost *self = *end = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "an actor from rank 0");
  self->topic = order->head->topic;
  const char *name = letter_read_text(order);
  TRY(catalogue_find_travel(catalogue, letter_read_text(order), &self->travel, error));
  int64_t threads = INT32_MAX;
  if (levada_settings_get(options, "threads"))
    TRY(levada_settings_integer(options, "threads", 1, INT32_MAX, &threads, error));
  size_t cores = size_min(roster_member(post_rank())->cores, (size_t)threads);
  TRY(self->travel->parts->unpack(catalogue, letter_read(order, 0), cores, &self->arrival, error));
  return actor_create(name, self->arrival.type, NULL, self->arrival.context, modes, &self->actor, error);
}

static levada_status prime(const outpost *self, size_t port, letter *reply, levada_error *error) {
  void *token = letter_extend(reply, self->actor->ports[port].token_bytes);
  if (!token) return fail_memory(error, "a message to rank 0");
  return self->actor->type->cpu->prime(self->arrival.context, port, token, 1, error);
}

// The reply may move while it grows, so the outputs' places are read back once it has room for them all.
static levada_status fire(const outpost *self, size_t mode, letter *order, letter *reply, levada_error *error) {
  levada_actor *actor = self->actor;
  for (size_t p = 0; p < actor->port_count; p++)
    if (!actor->ports[p].input) letter_extend(reply, actor->ports[p].token_bytes);
  letter_read(reply, sizeof(levada_status));
  levada_span spans[LEVADA_MAX_PORTS];
  for (size_t p = 0; p < actor->port_count; p++)
    spans[p] =
        (levada_span){letter_read(actor->ports[p].input ? order : reply, actor->ports[p].token_bytes), .count = 1};
  reply->read_bytes = 0;
  if (order->failed || reply->failed) return fail_memory(error, "a message to rank 0");
  levada_firing firing = {actor, self->arrival.context, spans, 1, .mode = mode, .slices = 1, .error = error};
  levada_fail(error, LEVADA_FAILED, "it failed and gave no reason");
  return actor->type->cpu->fire(&firing) == LEVADA_FIRED ? LEVADA_OK : error->status;
}

static levada_status obey(const outpost *self, const outpost_order *about, letter *order, letter *reply,
                          levada_error *error) {
  if (!self || !self->actor) return levada_fail(error, LEVADA_INVALID, "it has no part in this job");
  const actor_parts *parts = self->travel->parts;
  if (about->verb == OUTPOST_FIRE) return fire(self, about->mode, order, reply, error);
  if (about->verb == OUTPOST_PRIME) return prime(self, about->port, reply, error);
  if (about->verb == OUTPOST_LOAD) {
    parts->copy_in(self->arrival.context, 0, parts->count(self->actor), letter_read(order, 0));
    return LEVADA_OK;
  }
  letter_extend(reply, 0);
  return parts->copy_out(self->arrival.context, 0, parts->count(self->actor), letter_continue, reply, error);
}

static letter *start_reply(const letter *order, levada_status status, size_t room_bytes) {
  letter *reply = letter_create(LETTER_REPLY, order->head->topic, room_bytes);
  letter_write(reply, &status, sizeof status);
  return reply;
}

letter *outpost_answer(outpost **list, letter *order, const levada_catalogue *catalogue,
                       const levada_settings *options) {
  const outpost_order *about = letter_read(order, sizeof *about);
  outpost **at = find(list, order->head->topic);
  letter *reply = about ? start_reply(order, LEVADA_OK, *at ? (*at)->reply_bytes : 0) : NULL;
  levada_error cause;
  levada_status status = !reply                        ? LEVADA_OK
                         : about->verb == OUTPOST_OPEN ? open_at(at, about->modes, order, catalogue, options, &cause)
                                                       : obey(*at, about, order, reply, &cause);
  if (status != LEVADA_OK) {
    letter_recycle(reply);
    reply = start_reply(order, status, sizeof cause);
    letter_write(reply, &cause, sizeof cause);
  }
  if (reply && about->verb == OUTPOST_FIRE && *at && (*at)->actor) {
    travel_news news = (*at)->travel->parts->tell((*at)->arrival.context);
    letter_write(reply, news.data, news.size_bytes);
    (*at)->reply_bytes = reply->head->size_bytes;
  }
  letter_recycle(order);
  return reply;
}
