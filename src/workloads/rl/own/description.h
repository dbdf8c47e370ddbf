// What the calls of <levada/algorithm.h> gather, in the user's terms.
#ifndef LEVADA_RL_OWN_DESCRIPTION_H
#define LEVADA_RL_OWN_DESCRIPTION_H

#include "workloads/rl/own/own.h"

// docs/algorithms.md promises these, so they may only rise.
enum {
  OWN_MAX_NETWORKS = 12,
  OWN_MAX_FIELDS = 32,
  OWN_MAX_PASSES = 31,
  OWN_MAX_NUMBERS = 8,
  OWN_MAX_LOSSES = 4,
  OWN_MAX_WIDTH = 1 << 20,
  OWN_NAME_BYTES = 64,
};

enum { OWN_TERMINATED = LEVADA_REWARD + 1, OWN_WEIGHT, OWN_NONE = -1 };

typedef struct own_network {
  char name[OWN_NAME_BYTES], target_name[OWN_NAME_BYTES]; // The second is empty without a target.
  size_t inputs, outputs;
  float max_norm, initial;
} own_network;

typedef struct own_pass {
  nn_pass_kind kind;
  int network, from, to, input, loss; // As in nn_pass.
  char name[OWN_NAME_BYTES], device_name[OWN_NAME_BYTES + 1];
  levada_sample_function *function;
  const rl_own *own;
} own_pass;

struct rl_own {
  levada_recipe recipe; // First, since the public calls get its address.
  const levada_algorithm *algorithm;
  levada_settings *settings;
  text device_code;
  bool described;
  levada_error mistake; // The first.

  own_network networks[OWN_MAX_NETWORKS];
  own_pass passes[OWN_MAX_PASSES];
  int widths[OWN_MAX_FIELDS];
  float numbers[OWN_MAX_NUMBERS];
  char losses[OWN_MAX_LOSSES][OWN_NAME_BYTES];
  int network_count, pass_count, field_count, loss_count;
  int priority; // A field, or OWN_NONE.
  double adam_epsilon;
  uint64_t delay;
};

// Whether `name` fits OWN_NAME_BYTES, starts with a letter, and has only letters, digits, '_' and those of `others`.
bool own_is_name(const char *name, const char *others);

// The function that it calls, or else the call that added it.
const char *own_call_name(const own_pass *pass);
// Fails with the pass's number and its call, and then the rest.
levada_status own_refuse_pass(const own_pass *pass, levada_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// The field after those that a forward pass reads, or OWN_NONE if its inputs do not end with a field.
int own_inputs_end(const own_pass *forward);
// The latest pass of the same network since the last optimiser step, or null.
const own_pass *own_pass_before(const own_pass *pass);

// That the passes fit the fields, the networks and each other.
levada_status own_check(const rl_own *own, levada_error *error);
// That the functions, on one made-up sample, write what later passes read, and nothing that they must not.
levada_status own_try(const rl_own *own, levada_error *error);

// Whether `code` defines the function `name`.
bool own_code_defines(const char *code, const char *name);
// Refuses a call to a function that a GPU would not have.
levada_status own_code_check(const char *code, levada_error *error);
// Appends the algorithm's code for a GPU. Each of its own names gets a '_' at the end, and so meets none of Levada's.
void own_code_translate(const levada_algorithm *algorithm, text *out);

#endif
