#include "workloads/science/apps.h"

extern const science_app label_app __attribute__((weak)), level_set_app __attribute__((weak)),
    iir_app __attribute__((weak)), lokdr_app __attribute__((weak)), mean_shift_app __attribute__((weak)),
    fdtd_app __attribute__((weak)), spectral_app __attribute__((weak)), green_app __attribute__((weak));

const science_app *science_app_at(size_t index) {
  const science_app *const apps[] = {&label_app,      &level_set_app, &iir_app,      &lokdr_app,
                                     &mean_shift_app, &fdtd_app,      &spectral_app, &green_app};
  for (size_t i = 0; i < sizeof apps / sizeof *apps; i++)
    if (apps[i] && !index--) return apps[i];
  return NULL;
}
