#include "engine/device/features.h"

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/device/backend.h"

#include <string.h>

extern const char embedded_collective_cl[];

const char *feature_name(device_feature feature) {
  static const char *const names[FEATURE_COUNT] = {"queues",   "device-launch", "shared-memory",
                                                   "shuffles", "atomics",       "fast-math"};
  return names[feature];
}

levada_status feature_parse(const char *name, device_feature *out_feature, levada_error *error) {
  for (*out_feature = 0; *out_feature < FEATURE_COUNT; (*out_feature)++)
    if (strcmp(name, feature_name(*out_feature)) == 0) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "unknown feature '%.60s': expected queues, device-launch, shared-memory, shuffles, atomics or "
                     "fast-math",
                     name);
}

const char *levada_device_feature(const char *id, size_t index) {
  device_address address;
  device_info info;
  if (device_parse(id, &address, NULL) != LEVADA_OK || device_find(address, &info, NULL) != LEVADA_OK) return NULL;
  for (device_feature feature = 0; feature < FEATURE_COUNT; feature++)
    if (info.features >> feature & 1 && index-- == 0) return feature_name(feature);
  return NULL;
}

bool device_offers(const levada_device *device, device_feature feature) { return device->info.features >> feature & 1; }

bool device_uses(const levada_device *device, device_feature feature) {
  return device_offers(device, feature) && !(device->switched_off >> feature & 1);
}

void device_switch(levada_device *device, feature_set wanted) { device->switched_off = ~wanted; }

levada_status device_program_create(levada_device *device, const char *const *sources, levada_program **out_program,
                                    levada_error *error) {
  *out_program = NULL;
  text all = {0};
  if (device_uses(device, FEATURE_SHUFFLES)) text_append(&all, "#define LEVADA_SHUFFLES 1\n");
  if (device_uses(device, FEATURE_ATOMICS)) text_append(&all, "#define LEVADA_ATOMICS 1\n");
  if (device_uses(device, FEATURE_FAST_MATH)) text_append(&all, "#define LEVADA_FAST_MATH 1\n");
  if (device->info.doubles) text_append(&all, "#define LEVADA_DOUBLES 1\n");
  text_append(&all, "%s\n#line 1 \"program\"\n", embedded_collective_cl);
  for (; *sources; sources++) text_append(&all, "%s", *sources);
  levada_status status =
      all.failed ? fail_memory(error, "a program's source")
                 : device_program_create_inexact(device, (const char *[]){all.data, NULL}, out_program, error);
  text_deinit(&all);
  return status;
}
