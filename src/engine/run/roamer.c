#include "engine/run/roamer.h"

#include "engine/base/error.h"
#include "engine/run/channel.h"
#include "engine/run/cores.h"

static bool saves(const levada_variant *variant) { return variant->create && variant->save && variant->load; }

bool roamer_fits(const levada_actor *actor, const plan *placed) {
  const levada_actor_type *type = actor->type;
  if (!actor->roams || !actor_has(actor, LEVADA_DYNAMIC) || actor_has(actor, LEVADA_CALLER_THREAD)) return false;
  if (!type->cpu || !saves(type->cpu) || !(type->cuda || type->opencl)) return false;
  if ((type->cuda && !saves(type->cuda)) || (type->opencl && !saves(type->opencl))) return false;
  for (const graph_port *port = actor->ports; port < actor->ports + actor->port_count; port++) {
    if (port->kind == LEVADA_VIEW) return false;
    for (size_t end = 0; end <= port->channel->reader_count; end++)
      if (plan_on_accelerator(placed, channel_end(port->channel, end)->actor)) return false;
  }
  return true;
}

static levada_status copy_state(const instance *to, const instance *from, levada_error *error) {
  levada_tensors *tensors = NULL;
  TRY(levada_tensors_create(&tensors, error));
  levada_status status = from->variant->save(from->state, tensors, error);
  if (status == LEVADA_OK) status = to->variant->load(to->state, tensors, error);
  if (status == LEVADA_OK) status = queue_finish(to->queue, error);
  levada_tensors_destroy(tensors);
  return status;
}

levada_status roamer_brief(roamer *self, levada_error *error) {
  return copy_state(&self->outrider.instance, self->instance, error);
}

static levada_status end_call(roamer *self, levada_error *error) {
  const instance *device = &self->outrider.instance;
  TRY(queue_finish(device->queue, error));
  if (device->variant->check) TRY(device->variant->check(device->state, error));
  return copy_state(self->instance, device, error);
}

static levada_outcome fire_away(levada_firing *firing) {
  roamer *self = firing->actor->instance->roamer;
  levada_firing call = *firing;
  call.state = self->outrider.instance.state;
  levada_outcome outcome = self->outrider.instance.variant->fire(&call);
  return outcome == LEVADA_ERROR || end_call(self, firing->error) == LEVADA_OK ? outcome : LEVADA_ERROR;
}

static void place(roamer *self, queue *lane, const levada_variant *variant, meter *account) {
  instance *own = self->instance;
  own->queue = lane;
  own->variant = variant;
  own->meter = account;
  own->worker->job->plan.actors[own->actor->id].device = lane->address;
}

void roamer_leave(roamer *self) {
  instance *own = self->instance;
  self->home = own->queue;
  self->stand_in = *own->variant;
  self->stand_in.fire = fire_away;
  cores_release(own);
  place(self, self->outrider.instance.queue, &self->stand_in, &self->abroad);
}

levada_status roamer_connect(roamer *self, levada_error *error) {
  const instance *own = self->instance;
  for (const endpoint *point = own->ports; point < own->ports + own->actor->port_count; point++)
    if (!point->crossing) TRY(channel_enlarge(point->channel, own->worker->job, error));
  return LEVADA_OK;
}

// Its crossings stay with their channels, since a neighbour's may share their pages.
void roamer_return(roamer *self) {
  instance *own = self->instance;
  if (!self->home) return;
  place(self, self->home, own->actor->type->cpu, NULL);
  self->home = NULL;
  for (size_t p = 0; p < own->actor->port_count; p++) own->ports[p].crossing = NULL;
}
