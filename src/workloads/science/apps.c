#include "workloads/science/apps.h"

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/graph/catalogue.h"
#include "workloads/science/frame/ends.h"

#include <string.h>

extern const science_app label_app, level_set_app, iir_app, lokdr_app, mean_shift_app, fdtd_app, spectral_app,
    green_app;

const science_app *science_app_at(size_t index) {
  static const science_app *const apps[] = {&label_app,      &level_set_app, &iir_app,      &lokdr_app,
                                            &mean_shift_app, &fdtd_app,      &spectral_app, &green_app};
  return index < COUNT_OF(apps) ? apps[index] : NULL;
}

levada_status science_app_find(const char *name, const science_app **out_app, levada_error *error) {
  text all = {0};
  for (size_t i = 0; (*out_app = science_app_at(i)) && strcmp((*out_app)->type.name, name) != 0; i++)
    text_append(&all, "%s%s", i ? ", " : "", (*out_app)->type.name);
  if (!*out_app) levada_fail(error, LEVADA_INVALID, "no science actor is named '%.60s': expected %s", name, all.data);
  text_deinit(&all);
  return *out_app ? LEVADA_OK : LEVADA_INVALID;
}

levada_status science_add_actors(levada_catalogue *catalogue, levada_error *error) {
  for (size_t i = 0; science_app_at(i); i++) TRY(catalogue_offer_actor(catalogue, &science_app_at(i)->type, error));
  TRY(catalogue_offer_actor(catalogue, &array_source_type, error));
  return catalogue_offer_actor(catalogue, &array_sink_type, error);
}
