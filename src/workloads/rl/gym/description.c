#include "workloads/rl/gym/description.h"

#include "engine/base/error.h"
#include "workloads/rl/config.h"

#include <string.h>

static size_t size_at(const json_t *list, size_t index) {
  return (size_t)json_integer_value(json_array_get(list, index));
}

static levada_status read_shape(const json_t *list, size_t *out_rank, size_t *out_shape, size_t *out_values,
                                levada_error *error) {
  size_t rank = json_array_size(list);
  if (rank > LEVADA_MAX_RANK)
    return levada_fail(error, LEVADA_INVALID, "a space has %zu axes: expected at most %d", rank, LEVADA_MAX_RANK);
  *out_rank = rank;
  *out_values = 1;
  for (size_t axis = 0; axis < rank; axis++) *out_values *= out_shape[axis] = size_at(list, axis);
  return LEVADA_OK;
}

static levada_status read_part(const json_t *json, rl_part *part, levada_error *error) {
  const char *key = json_string_value(json_object_get(json, "key"));
  if (key && !(part->key = strdup(key))) return fail_memory(error, key);
  part->kind = (rl_part_kind)json_integer_value(json_object_get(json, "kind"));
  TRY(read_shape(json_object_get(json, "shape"), &part->rank, part->shape, &part->values, error));
  const json_t *counts = json_object_get(json, "counts"), *starts = json_object_get(json, "starts");
  if (part->kind == RL_BOX || part->kind == RL_MULTI_BINARY || part->values == 0) {
    part->floats = part->values;
    return LEVADA_OK;
  }
  part->counts = calloc(part->values, sizeof *part->counts);
  part->starts = calloc(part->values, sizeof *part->starts);
  if (!part->counts || !part->starts) return fail_memory(error, "an observation's layout");
  for (size_t i = 0; i < part->values; i++) {
    part->counts[i] = json_integer_value(json_array_get(counts, i));
    part->starts[i] = json_integer_value(json_array_get(starts, i));
    part->floats += (size_t)part->counts[i];
  }
  return LEVADA_OK;
}

static levada_status read_observations(gym_description *self, const json_t *mail, levada_error *error) {
  const json_t *picture = json_object_get(mail, "picture"), *screen = json_object_get(mail, "screen");
  self->picture = (levada_picture){size_at(picture, 0), size_at(picture, 1), size_at(picture, 2)};
  for (size_t i = 0; i < COUNT_OF(self->screen); i++) self->screen[i] = size_at(screen, i);
  self->frame_bytes = screen ? 3 * self->screen[0] * self->screen[1] : rl_picture_bytes(self->picture);
  const json_t *parts = json_object_get(mail, "parts");
  if (!parts) return LEVADA_OK;
  rl_layout *layout = &self->layout;
  layout->count = json_array_size(parts);
  layout->parts = calloc(layout->count, sizeof *layout->parts);
  if (!layout->parts) return fail_memory(error, "an observation's layout");
  for (size_t i = 0; i < layout->count; i++) {
    TRY(read_part(json_array_get(parts, i), &layout->parts[i], error));
    self->spaces.observations += layout->parts[i].floats;
  }
  self->frame_bytes = self->spaces.observations * sizeof(float);
  return LEVADA_OK;
}

static levada_status read_actions(gym_description *self, const json_t *mail, levada_error *error) {
  levada_spaces *spaces = &self->spaces;
  spaces->choices = (size_t)json_integer_value(json_object_get(mail, "choices"));
  spaces->first_choice = json_integer_value(json_object_get(mail, "first_choice"));
  const json_t *bits = json_object_get(mail, "bounds");
  if (json_array_size(bits) == 0) return LEVADA_OK;
  TRY(read_shape(json_object_get(mail, "action_shape"), &self->layout.action_rank, self->layout.action_shape,
                 &spaces->actions, error));
  float *bounds = calloc(2 * spaces->actions, sizeof(float));
  if (!bounds) return fail_memory(error, "action bounds");
  for (size_t i = 0; i < 2 * spaces->actions; i++)
    memcpy(&bounds[i], &(uint32_t){(uint32_t)size_at(bits, i)}, sizeof(float));
  spaces->low = bounds;
  spaces->high = bounds + spaces->actions;
  return LEVADA_OK;
}

levada_status gym_description_init(gym_description *description, const json_t *mail, levada_error *error) {
  *description = (gym_description){.layout.frames = 1};
  if (!mail) return levada_fail(error, LEVADA_INVALID, "its spaces have numbers beyond 64 bits, or could not be read");
  TRY(read_observations(description, mail, error));
  TRY(read_actions(description, mail, error));
  TRY(levada_settings_create(&description->words, error));
  const char *name = NULL;
  const json_t *words = NULL;
  json_object_foreach(json_object_get(mail, "spaces"), name, words)
      TRY(levada_settings_set(description->words, name, json_string_value(words), error));
  return LEVADA_OK;
}

void gym_description_deinit(gym_description *description) {
  free((void *)description->spaces.low);
  rl_layout_deinit(&description->layout);
  levada_settings_destroy(description->words);
}
