// Walks one made-up sample through the passes, with stand-ins for the networks. A float that nothing wrote would be
// zero on one device and the last update's on another, so here it holds a mark, which arithmetic passes on.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/rl/own/description.h"

#include <stdlib.h>
#include <string.h>

enum { UNWRITTEN = 0x7FC1EADA, LEAST_GAP = 64 }; // A quiet NaN; and floats on each side of every field.

typedef struct trial {
  const rl_own *own;
  float *values, *before; // Now, and before the latest pass.
  int starts[OWN_MAX_FIELDS];
  size_t gap, floats;
  const own_pass *writers[OWN_MAX_FIELDS]; // The latest pass that changed each field.
} trial;

static bool is_unwritten(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return (bits & INT32_MAX) == UNWRITTEN;
}

// Every pass gives other values, so that overwriting shows.
static void fill(trial *t, int field, ptrdiff_t pass) {
  for (int i = 0; i < t->own->widths[field]; i++)
    t->values[t->starts[field] + i] = 0.25F + (float)pass / 64 + (float)((i + field) % 7) / 100;
}

static levada_status check_written(const trial *t, const own_pass *pass, int first, int end, levada_error *error) {
  for (int field = first; field < end; field++)
    for (int i = 0; i < t->own->widths[field]; i++)
      if (is_unwritten(t->values[t->starts[field] + i]))
        return own_refuse_pass(pass, error,
                               "needs float %d of field %d, which no pass has written, or which comes from such a one",
                               i, field);
  return LEVADA_OK;
}

static bool changed(const trial *t, size_t start, size_t floats) {
  return memcmp((const char *)(t->values + start), (const char *)(t->before + start), floats * sizeof(float)) != 0;
}

static levada_status call(trial *t, const own_pass *pass, levada_error *error) {
  const rl_own *own = t->own;
  memcpy(t->before, t->values, t->floats * sizeof *t->values);
  float loss = pass->function(&(levada_sample){t->values, t->starts, own->widths, own->numbers, 1, 0.5F, 0.9F, 1});
  for (int field = 0; field < own->field_count; field++) {
    size_t start = (size_t)t->starts[field], width = (size_t)own->widths[field];
    if (changed(t, start - t->gap, t->gap) || changed(t, start + width, t->gap))
      return own_refuse_pass(pass, error, "writes outside field %d, which has a width of %zu", field, width);
    if (changed(t, start, width)) t->writers[field] = pass;
  }
  if (pass->loss != NN_NO_LOSS && is_unwritten(loss))
    return own_refuse_pass(pass, error, "computes its loss from a float that no pass has written");
  if (pass->loss != 0 || own->priority == OWN_NONE) return LEVADA_OK;
  return check_written(t, pass, own->priority, own->priority + 1, error);
}

static levada_status check_inputs_kept(const trial *t, const own_pass *learn, levada_error *error) {
  const own_pass *forward = own_pass_before(learn);
  for (int field = forward->from; field < own_inputs_end(forward); field++)
    if (t->writers[field] && t->writers[field] > forward)
      return own_refuse_pass(t->writers[field], error,
                             "changes field %d, which network %d has read and needs as it was to learn", field,
                             learn->network);
  return LEVADA_OK;
}

static levada_status run_pass(trial *t, const own_pass *pass, levada_error *error) {
  if (pass->kind == NN_SAMPLE) return call(t, pass, error);
  bool forward = pass->kind == NN_FORWARD || pass->kind == NN_TARGET;
  if (pass->kind != NN_DRAW)
    TRY(check_written(t, pass, pass->from, forward ? own_inputs_end(pass) : pass->from + 1, error));
  if (pass->kind == NN_LEARN) return check_inputs_kept(t, pass, error);
  fill(t, pass->to, pass - t->own->passes + 1);
  t->writers[pass->to] = pass;
  return LEVADA_OK;
}

static levada_status run_passes(trial *t, levada_error *error) {
  const rl_own *own = t->own;
  for (size_t i = 0; i < t->floats; i++) memcpy(&t->values[i], &(uint32_t){UNWRITTEN}, sizeof(float));
  for (int field = 0; field < LEVADA_OWN_FIELDS; field++) fill(t, field, 0);
  if (own->recipe.choices) t->values[t->starts[LEVADA_ACTION]] = (float)(own->recipe.choices - 1);
  const own_pass *first_loss = NULL;
  for (const own_pass *pass = own->passes; pass < own->passes + own->pass_count; pass++) {
    TRY(run_pass(t, pass, error));
    if (pass->kind == NN_SAMPLE && pass->loss == 0) first_loss = pass;
    if (own->priority != OWN_NONE && first_loss && pass != first_loss && t->writers[own->priority] == pass)
      return own_refuse_pass(pass, error, "changes field %d, whose priority must stay as the first loss left it",
                             own->priority);
  }
  return LEVADA_OK;
}

levada_status own_try(const rl_own *own, levada_error *error) {
  trial t = {own, .gap = LEAST_GAP};
  for (int field = 0; field < own->field_count; field++) t.gap = size_max(t.gap, (size_t)own->widths[field]);
  t.gap = size_min(t.gap, OWN_MAX_WIDTH / 16);
  for (int field = 0; field < own->field_count; field++) {
    t.starts[field] = (int)(t.floats + t.gap);
    t.floats += (size_t)own->widths[field] + 2 * t.gap;
  }
  t.values = calloc(2 * size_max(t.floats, 1), sizeof *t.values);
  if (!t.values) return fail_memory(error, "a sample");
  t.before = t.values + t.floats;
  levada_status status = run_passes(&t, error);
  free(t.values);
  return status;
}
