#include "engine/run/cluster/relay.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/graph/travel.h"
#include "engine/run/cluster/leg.h"
#include "engine/run/cluster/post.h"
#include "engine/run/cluster/roster.h"
#include "engine/run/runtime.h"

#include <string.h>

// A launcher that has lost a rank asks the others to stop, and kills them a second later.
enum { LOOK_NS = 20000000, GRACE_NS = 400000000 };

static const actor_parts *parts_of(const relay *self) { return self->actor->travel->parts; }

static size_t row_bytes(const relay *self, size_t port) {
  return self->actor->ports[port].token_bytes / self->part_count;
}

static letter *start_order(const relay *self, outpost_order about, size_t room_bytes) {
  letter *mail = letter_create(LETTER_OUTPOST, self->topic, sizeof about + room_bytes);
  letter_write(mail, &about, sizeof about);
  return mail;
}

// Rank 0's own share is the first, and is worked on at once. So the orders go out from the last to the first.
static void send_order(relay *self, size_t share, letter *mail, const levada_settings *options) {
  size_t rank = self->route.shares[share].rank;
  if (rank || !mail || mail->failed)
    post_send(rank, mail);
  else
    self->replies[share] = outpost_answer(&self->own, mail, roster_catalogue(), options);
}

// A job that was told to stop gives up on a rank that has fallen silent, and on a firing that takes unusually long. Any
// other order, such as one to save, may take its time.
static letter *await_reply(const relay *self, size_t rank, bool firing) {
  const instance *unit = self->actor->instance;
  post_filter filter = {letter_bit(LETTER_REPLY), rank, self->topic};
  letter *reply = post_receive(filter, LOOK_NS + self->slowest_ns, POST_EAGER);
  for (uint64_t running_ns = clock_ns(); !reply && post_status(NULL) == LEVADA_OK;) {
    if (!unit || !unit->worker || !job_stopping(unit->worker->job))
      running_ns = clock_ns();
    else if (post_is_overdue(rank) || (firing && clock_ns() - running_ns > GRACE_NS + self->slowest_ns))
      post_abandon(rank);
    reply = post_receive(filter, LOOK_NS, POST_EAGER);
  }
  return reply;
}

static void forget_replies(relay *self) {
  for (size_t s = 0; s < self->route.count; s++) {
    letter_recycle(self->replies[s]);
    self->replies[s] = NULL;
  }
}

// Waits for all, and then reads each reply's status. `*out_good` counts the shares before the first that failed.
static levada_status gather(relay *self, bool firing, size_t *out_good, levada_error *error) {
  *out_good = 0;
  for (size_t s = 0; s < self->route.count; s++)
    if (self->route.shares[s].rank) self->replies[s] = await_reply(self, self->route.shares[s].rank, firing);
  for (; *out_good < self->route.count; ++*out_good) {
    letter *reply = self->replies[*out_good];
    if (!reply) TRY(post_status(error));
    const levada_status *status = reply ? letter_read(reply, sizeof *status) : NULL;
    if (status && *status == LEVADA_OK) continue;
    const levada_error *cause = status ? letter_read(reply, sizeof *cause) : NULL;
    if (!cause) return fail_memory(error, "a message from another rank");
    return levada_fail(error, *status, "rank %zu: %s", self->route.shares[*out_good].rank, cause->message);
  }
  return LEVADA_OK;
}

static levada_status ask_all(relay *self, outpost_order about, levada_error *error) {
  forget_replies(self);
  for (size_t s = self->route.count; s--;) send_order(self, s, start_order(self, about, 0), NULL);
  return gather(self, false, &(size_t){0}, error);
}

// Takes the next part of each reply as its rows of a token.
static levada_status join_rows(const relay *self, size_t port, char *out_token, levada_error *error) {
  for (size_t s = 0, bytes = row_bytes(self, port); s < self->route.count; s++) {
    const relay_share *share = &self->route.shares[s];
    const void *rows = letter_read(self->replies[s], share->count * bytes);
    if (!rows) return levada_fail(error, LEVADA_FAILED, "rank %zu: its tokens are too small", share->rank);
    memcpy(out_token + share->first * bytes, rows, share->count * bytes);
  }
  return LEVADA_OK;
}

static char *token_at(const levada_firing *firing, size_t port, size_t index) {
  return (char *)firing->ports[port].data + index * firing->actor->ports[port].token_bytes;
}

static void send_inputs(relay *self, const levada_firing *firing, size_t index) {
  const levada_actor *actor = self->actor;
  for (size_t s = self->route.count; s--;) {
    const relay_share *share = &self->route.shares[s];
    size_t room_bytes = 0;
    for (size_t p = 0; p < actor->port_count; p++)
      room_bytes += actor->ports[p].input ? share->count * row_bytes(self, p) + LETTER_ALIGNMENT : 0;
    letter *mail = start_order(self, (outpost_order){OUTPOST_FIRE, .mode = firing->mode}, room_bytes);
    for (size_t p = 0; p < actor->port_count; p++)
      if (actor->ports[p].input)
        letter_write(mail, token_at(firing, p, index) + share->first * row_bytes(self, p),
                     share->count * row_bytes(self, p));
    send_order(self, s, mail, NULL);
  }
}

// What the shares after a failed one did is dropped: in one process they would not have been reached.
static void pass_news(const relay *self, size_t good) {
  const levada_actor *actor = self->actor;
  travel_news news[SPREAD_MAX_NODES];
  size_t count = 0;
  for (; count <= good && count < self->route.count && self->replies[count]; count++) {
    letter *reply = self->replies[count];
    for (size_t p = 0; count < good && good < self->route.count && p < actor->port_count; p++)
      if (!actor->ports[p].input) letter_read(reply, self->route.shares[count].count * row_bytes(self, p));
    size_t size_bytes = reply->failed ? 0 : letter_left(reply);
    news[count] = (travel_news){letter_read(reply, size_bytes), size_bytes};
  }
  parts_of(self)->hear(actor->context, news, count, good < self->route.count);
}

static levada_status fire_once(relay *self, const levada_firing *firing, size_t index) {
  uint64_t begin_ns = clock_ns();
  forget_replies(self);
  send_inputs(self, firing, index);
  size_t good = 0;
  levada_status status = gather(self, true, &good, firing->error);
  for (size_t p = 0; status == LEVADA_OK && p < self->actor->port_count; p++)
    if (!self->actor->ports[p].input) TRY(join_rows(self, p, token_at(firing, p, index), firing->error));
  pass_news(self, good);
  uint64_t time_ns = clock_ns() - begin_ns;
  self->firings++;
  self->time_ns += time_ns;
  self->slowest_ns = size_max(self->slowest_ns, time_ns);
  if (post_halted_by() != POST_ANY) levada_job_stop(self->actor->instance->worker->job);
  return status;
}

static levada_outcome fire(levada_firing *firing) {
  for (size_t i = 0; i < firing->count; i++)
    if (fire_once(firing->state, firing, i) != LEVADA_OK) return LEVADA_ERROR;
  return LEVADA_FIRED;
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  (void)error;
  *out_state = (void *)actor->instance->variant;
  return LEVADA_OK;
}

static levada_status prime(void *state, size_t port, void *tokens, size_t count, levada_error *error) {
  relay *self = state;
  for (size_t i = 0; i < count; i++) {
    TRY(ask_all(self, (outpost_order){OUTPOST_PRIME, port}, error));
    TRY(join_rows(self, port, (char *)tokens + i * self->actor->ports[port].token_bytes, error));
  }
  return LEVADA_OK;
}

// The actor's own variant saves and loads, so a checkpoint does not show where the parts were.
static levada_status save(void *state, levada_tensors *tensors, levada_error *error) {
  relay *self = state;
  TRY(ask_all(self, (outpost_order){OUTPOST_SAVE}, error));
  for (size_t s = 0; s < self->route.count; s++)
    parts_of(self)->copy_in(self->actor->context, self->route.shares[s].first, self->route.shares[s].count,
                            letter_read(self->replies[s], 0));
  return self->actor->type->cpu->save(self->actor->context, tensors, error);
}

// Sends each outpost its parts, packed or as their state. One that cannot be written makes the post fail.
static levada_status hand_out(relay *self, outpost_verb verb, const levada_settings *options, levada_error *error) {
  const levada_actor *actor = self->actor;
  forget_replies(self);
  for (size_t s = self->route.count; s--;) {
    const relay_share *share = &self->route.shares[s];
    letter *mail = start_order(self, (outpost_order){verb, .modes = actor->modes}, 0);
    if (verb == OUTPOST_OPEN) letter_write_text(mail, actor->name);
    if (verb == OUTPOST_OPEN) letter_write_text(mail, actor->travel->name);
    travel_write *write = verb == OUTPOST_OPEN ? parts_of(self)->pack : parts_of(self)->copy_out;
    if (letter_extend(mail, 0) && write(actor->context, share->first, share->count, letter_continue, mail, error))
      mail->failed = true;
    send_order(self, s, mail, options);
  }
  return gather(self, false, &(size_t){0}, error);
}

static levada_status load(void *state, const levada_tensors *tensors, levada_error *error) {
  relay *self = state;
  TRY(self->actor->type->cpu->load(self->actor->context, tensors, error));
  return hand_out(self, OUTPOST_LOAD, NULL, error);
}

levada_status relay_open(relay *self, levada_actor *actor, const relay_route *route, const levada_settings *options,
                         levada_error *error) {
  *self = (relay){{sizeof(levada_variant), fire, create, .prime = prime, .save = save, .load = load},
                  actor,
                  *route,
                  actor->travel->parts->count(actor),
                  post_topic()};
  return hand_out(self, OUTPOST_OPEN, options, error);
}

void relay_close(relay *self) {
  if (!self->topic) return;
  forget_replies(self);
  uint64_t others = 0;
  for (size_t s = 0; s < self->route.count; s++) others |= (uint64_t)1 << self->route.shares[s].rank;
  leg_recall(others & ~(uint64_t)1, self->topic, false);
  outpost_close(&self->own, 0);
  self->topic = 0;
}
