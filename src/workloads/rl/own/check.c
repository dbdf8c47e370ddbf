// The rules that a list of passes must keep for every device to give the same result.
#include "engine/base/error.h"
#include "workloads/rl/own/description.h"

#include <stdarg.h>
#include <stdio.h>

const char *own_call_name(const own_pass *pass) {
  static const char *const calls[] = {[NN_FORWARD] = "levada_recipe_forward",
                                      [NN_TARGET] = "levada_recipe_target",
                                      [NN_BACKWARD] = "levada_recipe_backward",
                                      [NN_LEARN] = "levada_recipe_learn",
                                      [NN_DRAW] = "levada_recipe_draw"};
  return pass->kind == NN_SAMPLE ? pass->name : calls[pass->kind];
}

levada_status own_refuse_pass(const own_pass *pass, levada_error *error, const char *format, ...) {
  char reason[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return levada_fail(error, LEVADA_INVALID, "pass %td (%s) %s", pass - pass->own->passes + 1, own_call_name(pass),
                     reason);
}

static bool is_field(const rl_own *own, int field) {
  return field >= 0 && field < own->field_count && field != OWN_TERMINATED && field != OWN_WEIGHT;
}

int own_inputs_end(const own_pass *forward) {
  const rl_own *own = forward->own;
  size_t inputs = own->networks[forward->network].inputs, floats = 0;
  int field = forward->from;
  while (floats < inputs && is_field(own, field)) floats += (size_t)own->widths[field++];
  return floats == inputs ? field : OWN_NONE;
}

const own_pass *own_pass_before(const own_pass *pass) {
  for (const own_pass *at = pass; at > pass->own->passes && (at[-1].kind != NN_LEARN || at->kind == NN_LEARN); at--)
    if (at[-1].network == pass->network) return at - 1;
  return NULL;
}

// `width` may be 0 for any.
static levada_status check_field(const own_pass *pass, int field, size_t width, const char *content,
                                 levada_error *error) {
  const rl_own *own = pass->own;
  if (!is_field(own, field))
    return own_refuse_pass(pass, error, "names field %d, which was not added with levada_recipe_field", field);
  if (width == 0 || (size_t)own->widths[field] == width) return LEVADA_OK;
  return own_refuse_pass(pass, error, "needs a width of %zu for %s, and field %d has %d", width, content, field,
                         own->widths[field]);
}

static levada_status check_forward(const own_pass *pass, levada_error *error) {
  const own_network *network = &pass->own->networks[pass->network];
  if (pass->kind == NN_TARGET && !*network->target_name)
    return own_refuse_pass(pass, error, "needs network %d to have a target_name", pass->network);
  TRY(check_field(pass, pass->from, 0, "", error));
  TRY(check_field(pass, pass->to, network->outputs, "the network's outputs", error));
  int end = own_inputs_end(pass);
  if (end == OWN_NONE)
    return own_refuse_pass(pass, error, "needs %zu inputs, and no run of whole fields from field %d on has that many",
                           network->inputs, pass->from);
  if (pass->to >= pass->from && pass->to < end)
    return own_refuse_pass(pass, error, "writes field %d, which it also reads", pass->to);
  return LEVADA_OK;
}

// Devices run networks on the padding after a batch's last sample too, whose gradient must stay zero.
static levada_status check_gradient(const own_pass *pass, levada_error *error) {
  const rl_own *own = pass->own;
  TRY(check_field(pass, pass->from, own->networks[pass->network].outputs, "the outputs' gradient", error));
  bool shared = pass->from < LEVADA_OWN_FIELDS;
  for (const own_pass *other = own->passes; other < own->passes + own->pass_count; other++)
    shared |=
        (other->kind == NN_FORWARD || other->kind == NN_TARGET || other->kind == NN_DRAW) && other->to == pass->from;
  if (!shared) return LEVADA_OK;
  return own_refuse_pass(
      pass, error,
      "takes its gradient from field %d, which the batch, a network or a draw also fills: add a field for it",
      pass->from);
}

static levada_status check_backward(const own_pass *pass, levada_error *error) {
  const own_pass *forward = own_pass_before(pass);
  if (!forward)
    return own_refuse_pass(pass, error,
                           "has no forward pass of network %d to go back through: add one before it, and after any "
                           "earlier levada_recipe_learn",
                           pass->network);
  if (forward->kind != NN_FORWARD)
    return own_refuse_pass(pass, error,
                           "follows a %s of network %d, which remembers only its latest pass: put a forward pass last",
                           own_call_name(forward), pass->network);
  TRY(check_gradient(pass, error));
  if (pass->kind == NN_LEARN && pass[-1].kind == NN_LEARN && pass->own->networks[pass->network].max_norm > 0)
    return own_refuse_pass(pass, error, "shares a step, so network %d can have no max_grad_norm of its own",
                           pass->network);
  if (pass->kind == NN_LEARN) return LEVADA_OK;
  if (pass->input < forward->from || pass->input >= own_inputs_end(forward))
    return own_refuse_pass(pass, error, "asks for the gradient of field %d, which the forward pass did not read",
                           pass->input);
  TRY(check_field(pass, pass->to, (size_t)pass->own->widths[pass->input], "the input's gradient", error));
  if (pass->to == pass->from) return own_refuse_pass(pass, error, "writes field %d, which it also reads", pass->to);
  return LEVADA_OK;
}

static levada_status check_acting(const rl_own *own, levada_error *error) {
  const levada_recipe *task = &own->recipe;
  const own_network *acting = &own->networks[0];
  if (own->network_count == 0) return levada_fail(error, LEVADA_INVALID, "it adds no network");
  size_t outputs = task->choices + (own->algorithm->family == LEVADA_GAUSSIAN ? 2 : 1) * task->actions;
  bool fits = task->choices ? acting->outputs % outputs == 0 : acting->outputs == outputs;
  if (fits && acting->inputs == task->observations) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "network 0 has %zu inputs and %zu outputs, and to act it needs %zu inputs and %s%zu outputs",
                     acting->inputs, acting->outputs, task->observations, task->choices ? "a multiple of " : "",
                     outputs);
}

// A priority is due in every update.
static levada_status check_delay(const rl_own *own, levada_error *error) {
  const own_pass *pass = own->passes;
  while (pass->kind != NN_SAMPLE || pass->loss != 0) pass++;
  int steps = 0;
  for (; pass < own->passes + own->pass_count; pass++) steps += pass->kind == NN_LEARN && pass[-1].kind != NN_LEARN;
  if (own->delay == 1 || steps > 1) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "it delays its last step, so its first loss must belong to an earlier one");
}

levada_status own_check(const rl_own *own, levada_error *error) {
  TRY(check_acting(own, error));
  int steps[OWN_MAX_NETWORKS] = {0};
  for (const own_pass *pass = own->passes; pass < own->passes + own->pass_count; pass++) {
    if (pass->kind == NN_DRAW) TRY(check_field(pass, pass->to, 0, "", error));
    if (pass->kind == NN_SAMPLE || pass->kind == NN_DRAW) continue;
    if (pass->network < 0 || pass->network >= own->network_count)
      return own_refuse_pass(pass, error, "names network %d, which was not added with levada_recipe_network",
                             pass->network);
    TRY((pass->kind == NN_FORWARD || pass->kind == NN_TARGET ? check_forward : check_backward)(pass, error));
    steps[pass->network] += pass->kind == NN_LEARN;
  }
  if (own->pass_count == 0 || own->passes[own->pass_count - 1].kind != NN_LEARN)
    return levada_fail(error, LEVADA_INVALID, "its passes must end with levada_recipe_learn");
  for (int i = 0; i < own->network_count; i++)
    if (steps[i] != 1)
      return levada_fail(error, LEVADA_INVALID, "network %d learns %d times in an update: expected once", i, steps[i]);
  if (own->loss_count > 0) return check_delay(own, error);
  return levada_fail(error, LEVADA_INVALID, "it has no loss: give a levada_recipe_call the name of one");
}
