// Passes an array on in tokens of another size or dtype.
#include "engine/base/error.h"
#include "workloads/science/frame/ends.h"

#include <stdlib.h>

typedef struct recaster {
  const array_recast *recast;
  size_t taken, given; // Tokens.
  size_t made;         // Elements, with those that already lie in the next token to give.
} recaster;

static levada_status describe(levada_actor *actor, levada_error *error) {
  (void)error;
  const array_recast *recast = actor->context;
  levada_shape in = array_stream_token(&recast->in), out = array_stream_token(&recast->out);
  levada_actor_set_shape(actor, 0, &in);
  levada_actor_set_shape(actor, 1, &out);
  return LEVADA_OK;
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  recaster *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, actor->name);
  self->recast = actor->context;
  return LEVADA_OK;
}

// Works on the first token of each port, and moves one as soon as it is used up or full.
static levada_outcome fire(levada_firing *firing) {
  recaster *self = firing->state;
  const array_recast *recast = self->recast;
  levada_span *in = &firing->ports[0], *out = &firing->ports[1];
  if (self->given == array_stream_tokens(&recast->out)) return LEVADA_FINISHED;
  if (!in->count) return LEVADA_STARVED;
  if (!out->count) return LEVADA_BLOCKED;
  size_t group = cast_group(&recast->cast);
  size_t used = self->made - self->taken * array_stream_each(&recast->in) / group;
  size_t filled = self->made - self->given * array_stream_each(&recast->out);
  size_t left = array_stream_count(&recast->in, self->taken) / group - used;
  size_t room = array_stream_count(&recast->out, self->given) - filled, count = size_min(left, room);
  if (cast_run(&recast->cast, firing->actor, (char *)in->data + used * group * array_element_bytes(&recast->in.form),
               (char *)out->data + filled * dtype_bytes(recast->cast.to), self->made, count,
               firing->error) != LEVADA_OK)
    return LEVADA_ERROR;
  self->made += count;
  self->taken += in->moved = count == left;
  self->given += out->moved = count == room;
  return LEVADA_FIRED;
}

static const levada_port ports[] = {
    {"in", LEVADA_INPUT, {LEVADA_U8}, {1}}, {"out", LEVADA_OUTPUT, {LEVADA_U8}, {1}}, {0}};
static const levada_variant variant = {sizeof variant, fire, create, free};

const levada_actor_type array_recast_type = {
    sizeof array_recast_type, "recast",
    .ports = ports,           .traits = LEVADA_DYNAMIC | LEVADA_STATEFUL | LEVADA_TEAM | LEVADA_DENORMALS,
    .cpu = &variant,          .describe = describe};
