// The levada_recipe calls. They check what one call can show, and check.c does the rest.
#include "workloads/rl/own/description.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

// Keeps only the first mistake, from which the others may follow.
#define REFUSE(own, ...)                                                                                               \
  ((void)levada_fail((own)->mistake.status ? NULL : &(own)->mistake, LEVADA_INVALID, __VA_ARGS__))

bool own_is_name(const char *name, const char *others) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  if (!name || !*name || !strchr(letters, *name) || strlen(name) >= OWN_NAME_BYTES) return false;
  for (; *name; name++)
    if (!strchr(letters, *name) && !strchr("0123456789_", *name) && !strchr(others, *name)) return false;
  return true;
}

static bool is_next(rl_own *own, const char *kind, int number, int next, int limit) {
  if (number != next)
    REFUSE(own, "%s %d is added where %s %d is due: add each once, in the order of their numbers", kind, number, kind,
           next);
  else if (number >= limit)
    REFUSE(own, "it adds %s %d, and the last that there can be is %d", kind, number, limit - 1);
  return number == next && number < limit;
}

static bool is_width(size_t width) { return width >= 1 && width <= OWN_MAX_WIDTH; }

static void name_tensors(rl_own *own, const char *name, char out_name[OWN_NAME_BYTES]) {
  bool usable = own_is_name(name, ".") && strncmp(name, "optimizer", strlen("optimizer")) != 0;
  for (int i = 0; usable && i <= own->network_count; i++)
    usable = strcmp(own->networks[i].name, name) != 0 && strcmp(own->networks[i].target_name, name) != 0;
  if (usable)
    snprintf(out_name, OWN_NAME_BYTES, "%s", name);
  else
    REFUSE(own,
           "network %d has the name '%.80s': expected up to %d letters, digits, '_' and '.', not used before, and not "
           "starting with 'optimizer'",
           own->network_count, name ? name : "", OWN_NAME_BYTES - 1);
}

void levada_recipe_network(levada_recipe *recipe, int number, const levada_network *network) {
  rl_own *own = (rl_own *)recipe;
  if (!is_next(own, "network", number, own->network_count, OWN_MAX_NETWORKS)) return;
  if (!network || network->size != sizeof *network) {
    REFUSE(own, "network %d needs a size of sizeof(levada_network)", number);
  } else if (!is_width(network->outputs)) {
    REFUSE(own, "network %d has %zu outputs: expected 1 to %d", number, network->outputs, OWN_MAX_WIDTH);
  } else if (network->inputs == 0 && (network->target_name || !(fabs(network->initial) <= FLT_MAX))) {
    REFUSE(own, "network %d has no inputs, so it needs a finite `initial` and no target", number);
  } else if (!(network->max_grad_norm >= 0 && network->max_grad_norm <= FLT_MAX)) {
    REFUSE(own, "network %d has a max_grad_norm of %g: expected a positive number, or 0 for none", number,
           network->max_grad_norm);
  } else {
    own_network *added = &own->networks[number];
    *added = (own_network){.inputs = network->inputs,
                           network->outputs,
                           (float)network->max_grad_norm,
                           network->inputs ? 0 : (float)network->initial};
    name_tensors(own, network->name, added->name);
    if (network->target_name) name_tensors(own, network->target_name, added->target_name);
    own->network_count++;
  }
}

void levada_recipe_field(levada_recipe *recipe, int field, size_t width) {
  rl_own *own = (rl_own *)recipe;
  if (!is_next(own, "field", field, own->field_count, OWN_MAX_FIELDS)) return;
  if (is_width(width))
    own->widths[own->field_count++] = (int)width;
  else
    REFUSE(own, "field %d has a width of %zu: expected 1 to %d", field, width, OWN_MAX_WIDTH);
}

void levada_recipe_number(levada_recipe *recipe, int number, double value) {
  rl_own *own = (rl_own *)recipe;
  if (number >= 0 && number < OWN_MAX_NUMBERS && fabs(value) <= FLT_MAX)
    own->numbers[number] = (float)value;
  else
    REFUSE(own, "number %d is %g: expected one of numbers 0 to %d, and a finite float", number, value,
           OWN_MAX_NUMBERS - 1);
}

void levada_recipe_adam_epsilon(levada_recipe *recipe, double epsilon) {
  rl_own *own = (rl_own *)recipe;
  own->adam_epsilon = epsilon;
  if (!(epsilon >= 1e-12 && epsilon <= 1)) REFUSE(own, "Adam's epsilon is %g: expected 1e-12 to 1", epsilon);
}

void levada_recipe_priority(levada_recipe *recipe, int field) {
  rl_own *own = (rl_own *)recipe;
  if (field >= LEVADA_OWN_FIELDS && field < own->field_count && own->widths[field] == 1)
    own->priority = field;
  else
    REFUSE(own, "the priority is in field %d: expected one of its own, already added, with a width of 1", field);
}

void levada_recipe_delay(levada_recipe *recipe, uint64_t period) {
  rl_own *own = (rl_own *)recipe;
  own->delay = period;
  if (period == 0) REFUSE(own, "its delay is 0: expected 1 for none, or more");
}

static void add_pass(levada_recipe *recipe, own_pass pass) {
  rl_own *own = (rl_own *)recipe;
  pass.own = own;
  if (own->pass_count < OWN_MAX_PASSES)
    own->passes[own->pass_count++] = pass;
  else
    REFUSE(own, "it has more than %d passes", OWN_MAX_PASSES);
}

void levada_recipe_forward(levada_recipe *recipe, int network, int from, int to) {
  add_pass(recipe, (own_pass){NN_FORWARD, network, from, to});
}

void levada_recipe_target(levada_recipe *recipe, int network, int from, int to) {
  add_pass(recipe, (own_pass){NN_TARGET, network, from, to});
}

void levada_recipe_draw(levada_recipe *recipe, int to) { add_pass(recipe, (own_pass){NN_DRAW, OWN_NONE, .to = to}); }

void levada_recipe_backward(levada_recipe *recipe, int network, int gradient, int input, int to) {
  add_pass(recipe, (own_pass){NN_BACKWARD, network, gradient, to, input});
}

void levada_recipe_learn(levada_recipe *recipe, int network, int gradient) {
  add_pass(recipe, (own_pass){NN_LEARN, network, gradient});
}

static int add_loss(rl_own *own, const char *name) {
  bool taken = strcmp(name, "n_updates") == 0 || strcmp(name, "learning_rate") == 0;
  for (int i = 0; i < own->loss_count; i++) taken |= strcmp(own->losses[i], name) == 0;
  if (!own_is_name(name, "") || taken) {
    REFUSE(own, "a loss is named '%.80s': expected letters, digits and '_', and a name that no other column has", name);
  } else if (own->loss_count == OWN_MAX_LOSSES) {
    REFUSE(own, "it has more than %d losses", OWN_MAX_LOSSES);
  } else {
    snprintf(own->losses[own->loss_count], OWN_NAME_BYTES, "%s", name);
    return own->loss_count++;
  }
  return NN_NO_LOSS;
}

void levada_recipe_call(levada_recipe *recipe, levada_sample_function *function, const char *function_name,
                        const char *loss) {
  rl_own *own = (rl_own *)recipe;
  if (!function || !own_is_name(function_name, "") || !own_code_defines(own->algorithm->code, function_name)) {
    REFUSE(own, "pass %d calls '%.80s', which is no function of its code: define it inside LEVADA_CODE",
           own->pass_count + 1, function_name ? function_name : "");
    return;
  }
  own_pass pass = {NN_SAMPLE, OWN_NONE, .loss = loss ? add_loss(own, loss) : NN_NO_LOSS, .function = function};
  snprintf(pass.name, sizeof pass.name, "%s", function_name);
  snprintf(pass.device_name, sizeof pass.device_name, "%s_", function_name);
  add_pass(recipe, pass);
}
