#include "engine/run/planner/scout.h"

#include "engine/base/error.h"
#include "engine/run/instance.h"
#include "engine/run/planner/survey.h"

#include <string.h>

bool scout_devices(scout_attempt *attempt, void *context, json_t *warnings, platform_device *out_device) {
  platform here;
  levada_error cause;
  survey_accelerators(&here, false, &cause);
  if (cause.status != LEVADA_OK) survey_warn(warnings, "a device", "left out", &cause);
  for (const platform_device *device = here.devices + 1; device < here.devices + here.count; device++) {
    if (!survey_is_discrete(device)) continue;
    if (attempt(context, device, &cause) == LEVADA_OK) {
      *out_device = *device;
      return true;
    }
    if (cause.status == LEVADA_INTERRUPTED) break;
    survey_warn(warnings, device->id, "left out", &cause);
  }
  return false;
}

levada_status outrider_init(outrider *self, levada_job *job, size_t actor, device_address address,
                            levada_error *error) {
  instance *own = &self->instance;
  self->actor = *job->graph->actors[actor];
  self->actor.instance = own;
  own->actor = &self->actor;
  own->variant = plan_variant(own->actor, address);
  own->worker = job->workers;
  if (!own->variant) return levada_fail(error, LEVADA_INVALID, "actor '%s' has no variant for it", own->actor->name);
  TRY(queue_create(address, plan_features(&job->plan), job->plan.actors[actor].worker, 0, job->trace, &own->queue,
                   error));
  TRY(instance_create_state(own, error));
  return queue_finish(own->queue, error);
}

void outrider_deinit(outrider *self) {
  const instance *own = &self->instance;
  if (own->created && own->variant->destroy) own->variant->destroy(own->state);
  queue_destroy(own->queue);
  memset(self, 0, sizeof *self);
}
