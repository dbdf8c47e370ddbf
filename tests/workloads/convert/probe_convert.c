// Answers one job a line, in JSON: {"in", "out", "settings", "options"} converts, and {"sample", "out", "size", "seed"}
// makes random input. The answer is the report, or {"error"}.
#include "engine/base/error.h"
#include "engine/device/device.h"
#include "workloads/convert/task.h"

#include <levada/flow.h>

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static const char *text_at(const json_t *job, const char *key) { return json_string_value(json_object_get(job, key)); }

static levada_status take_settings(json_t *object, levada_settings **out_settings, levada_error *error) {
  const char *key = NULL;
  json_t *value = NULL;
  TRY(levada_settings_create(out_settings, error));
  json_object_foreach(object, key, value) TRY(levada_settings_set(*out_settings, key, json_string_value(value), error));
  return LEVADA_OK;
}

static levada_status make_sample(const json_t *job, levada_error *error) {
  const convert_task *task = NULL;
  output *out = NULL;
  TRY(convert_find_task(text_at(job, "sample"), &task, error));
  TRY(output_open(text_at(job, "out"), true, &out, error));
  levada_status status = task->make_sample(out, (uint64_t)json_number_value(json_object_get(job, "size")),
                                           (uint64_t)json_number_value(json_object_get(job, "seed")), error);
  if (status == LEVADA_OK) status = output_commit(out, error);
  output_close(out);
  return status;
}

// A device that stays open need not start again for each job.
static void hold_open(const char *id, levada_device **held) {
  device_address address;
  if (id && device_parse(id, &address, NULL) == LEVADA_OK && !held[address.backend])
    device_open(address, &held[address.backend], NULL);
}

static levada_status convert(const json_t *job, char **out_json, levada_error *error) {
  levada_settings *settings = NULL, *options = NULL;
  levada_flow *flow = NULL;
  levada_status status = take_settings(json_object_get(job, "settings"), &settings, error);
  if (status == LEVADA_OK) status = take_settings(json_object_get(job, "options"), &options, error);
  if (status == LEVADA_OK)
    status = levada_flow_convert(text_at(job, "in"), text_at(job, "out"), settings, &flow, error);
  if (status == LEVADA_OK) status = levada_flow_run(flow, options, out_json, error);
  levada_flow_destroy(flow);
  levada_settings_destroy(settings);
  levada_settings_destroy(options);
  return status;
}

static void print_failure(char *message) {
  json_t *answer = json_pack("{s:s}", "error", message);
  for (char *at = message; !answer && *at; at++) *at = (char)((uint8_t)*at < 0x80 ? *at : '?');
  if (!answer) answer = json_pack("{s:s}", "error", message);
  json_dumpf(answer, stdout, 0);
  json_decref(answer);
}

int main(void) {
  levada_device *held[DEVICE_OPENCL + 1] = {0};
  char *line = NULL;
  for (size_t room = 0; getline(&line, &room, stdin) > 0; fflush(stdout)) {
    json_t *job = json_loads(line, 0, NULL);
    levada_error error;
    char *report = NULL;
    hold_open(text_at(json_object_get(job, "options"), "device"), held);
    if ((text_at(job, "sample") ? make_sample(job, &error) : convert(job, &report, &error)) != LEVADA_OK)
      print_failure(error.message);
    else
      fputs(report ? report : "{}", stdout);
    putchar('\n');
    free(report);
    json_decref(job);
  }
  free(line);
  for (size_t i = 0; i < COUNT_OF(held); i++) device_close(held[i]);
  return 0;
}
