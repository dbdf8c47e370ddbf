// science_trial ACTOR DEVICE IN REPEATS [KEY=VALUE]...
// Times a science actor on the array in a file, in a job that passes it again and again.
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "workloads/science/apps.h"
#include "workloads/science/frame/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ACTOR = 1, DEVICE, IN, REPEATS, FIRST_SETTING };

static levada_status load(const char *path, array *out_array, levada_error *error) {
  array_reader *reader = NULL;
  TRY(array_reader_open(path, false, &reader, error));
  const levada_shape *shape = &array_reader_form(reader)->shape;
  levada_status status = science_make_array(shape, out_array, error);
  if (status == LEVADA_OK) status = array_reader_next(reader, out_array->data, shape_elements(shape, 0), error);
  array_reader_close(reader);
  return status;
}

static levada_status run(char **words, science_sample *sample, levada_settings *options, levada_error *error) {
  trial_request request = {NULL, sample, options, 1, strtoul(words[REPEATS], NULL, 10), .unjudged = true};
  TRY(science_app_find(words[ACTOR], &request.app, error));
  TRY(levada_settings_set(options, "device", words[DEVICE], error));
  TRY(levada_settings_create(&sample->settings, error));
  for (char **pair = words + FIRST_SETTING; *pair; pair++) {
    const char *key = strsep(pair, "=");
    TRY(levada_settings_set(sample->settings, key, *pair ? *pair : "", error));
  }
  TRY(load(words[IN], &sample->in, error));
  trial_result result;
  TRY(science_trial(&request, &result, error));
  printf("{\"seconds\": %g, \"actor_seconds\": %g, \"bytes\": %g}\n", result.seconds, result.actor_seconds,
         result.work.bytes);
  return LEVADA_OK;
}

int main(int count, char **words) {
  levada_error error = {0};
  science_sample sample = {0};
  levada_settings *options = NULL;
  levada_status status = count < FIRST_SETTING
                             ? levada_fail(&error, LEVADA_INVALID, "expected ACTOR DEVICE IN REPEATS [KEY=VALUE]...")
                             : levada_settings_create(&options, &error);
  if (status == LEVADA_OK) status = run(words, &sample, options, &error);
  if (status != LEVADA_OK) fprintf(stderr, "%s\n", error.message);
  science_sample_deinit(&sample);
  levada_settings_destroy(options);
  return status != LEVADA_OK;
}
