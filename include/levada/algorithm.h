// Algorithms of one's own: a loss, and a list of passes over a sample. docs/algorithms.md explains them.
#ifndef LEVADA_ALGORITHM_H
#define LEVADA_ALGORITHM_H

#include <levada/catalogue.h>

#include <math.h>

// A sample is a row of fields, each of some floats. These come from the replay buffer, and an algorithm numbers its own
// from LEVADA_OWN_FIELDS on. A discrete action is one float, counted from 0; a continuous one lies in [-1, 1].
enum {
  LEVADA_OBSERVATION,
  LEVADA_ACTION,
  LEVADA_REWARD,
  LEVADA_NEXT_OBSERVATION = 5, // The two before it are read by LEVADA_DISCOUNT and LEVADA_WEIGHT.
  LEVADA_OWN_FIELDS
};

// Only for the macros below, which are all that a GPU has of it.
typedef struct levada_sample {
  float *values;
  const int *starts, *widths;
  const float *numbers;
  int stride;
  float share, discount, weight;
} levada_sample;

// Float `index` of a field, to read or write; and how many the field has, as an int.
#define LEVADA_AT(sample, field, index) ((sample)->values[((sample)->starts[field] + (index)) * (sample)->stride])
#define LEVADA_WIDTH(sample, field) ((sample)->widths[field])
// As given to levada_recipe_number.
#define LEVADA_NUMBER(sample, number) ((sample)->numbers[number])
// 1 / batch_size: the factor from the gradient of a sample's loss to that of the batch's mean loss.
#define LEVADA_SHARE(sample) ((sample)->share)
// What the next observation's value counts for: gamma to the power of the steps taken, or 0 once the task has ended.
#define LEVADA_DISCOUNT(sample) ((sample)->discount)
// The importance weight under prioritised replay, and otherwise 1.
#define LEVADA_WEIGHT(sample) ((sample)->weight)

// Compiles its other arguments here as C, and keeps them in the string `name` for GPUs. They are enums and functions
// marked LEVADA_FUNCTION, and use nothing from outside but the macros above and the mathematics of docs/kernels.md.
#define LEVADA_CODE(name, ...) __VA_ARGS__ static const char name[] = #__VA_ARGS__
#define LEVADA_FUNCTION static inline

// Reads and writes one sample's fields, on any thread. Returns the sample's loss, or 0 if it computes none.
typedef float levada_sample_function(const levada_sample *sample);

// What an algorithm is asked to describe itself for. Levada owns it.
typedef struct levada_recipe {
  size_t observations;     // Floats in one observation.
  size_t choices, actions; // As in levada_spaces: one of the two is 0.
  size_t batch_size;
  const levada_settings *settings; // The algorithm's own, with their defaults filled in.
  levada_error *error;             // Never null.
} levada_recipe;

// A dense network and its target. `net_arch` gives the hidden layers: `pi` for network 0, and `qf` for the others.
// One with no inputs is just `outputs` learned numbers, which a forward pass copies, saved as the one tensor NAME.
typedef struct levada_network {
  size_t size;                    // sizeof(levada_network)
  const char *name, *target_name; // For NAME.0.weight, NAME.0.bias, NAME.2.weight... Null for no target.
  size_t inputs, outputs;
  double max_grad_norm; // The gradient's norm is clipped to this; 0 for not at all.
  double initial;       // With no inputs: the numbers' first value.
} levada_network;

// The calls below copy their arguments. The first mistake in them is reported once `describe` has returned.

// Networks are numbered from 0 and own fields from LEVADA_OWN_FIELDS, and each is added in the order of its number.
// Network 0 acts, as its levada_family says.
LEVADA_API void levada_recipe_network(levada_recipe *recipe, int number, const levada_network *network);
LEVADA_API void levada_recipe_field(levada_recipe *recipe, int field, size_t width);

// A constant for the functions, numbered from 0. Changing one compiles nothing.
LEVADA_API void levada_recipe_number(levada_recipe *recipe, int number, double value);

// Replaces Adam's 1e-8, for every network.
LEVADA_API void levada_recipe_adam_epsilon(levada_recipe *recipe, double epsilon);

// Allows prioritised replay: the first loss writes the sample's error to `field`, and applies LEVADA_WEIGHT.
LEVADA_API void levada_recipe_priority(levada_recipe *recipe, int field);

// Only every `period`th update then runs the passes after the last step but one, and moves targets by `tau`.
LEVADA_API void levada_recipe_delay(levada_recipe *recipe, uint64_t period);

// The passes of one update, in order. The last is a levada_recipe_learn.

// The network, or its target, reads field `from` and as many after it as fill its inputs, and writes field `to`.
LEVADA_API void levada_recipe_forward(levada_recipe *recipe, int network, int from, int to);
LEVADA_API void levada_recipe_target(levada_recipe *recipe, int network, int from, int to);

// Fills a field with standard normal numbers, which are the same on every device.
LEVADA_API void levada_recipe_draw(levada_recipe *recipe, int to);

// Calls a function of the algorithm's code, given as LEVADA_NAMED(function), on each sample. Unless `loss` is null, the
// mean of what it returns is logged as train/LOSS, and stops the run when it is not finite.
LEVADA_API void levada_recipe_call(levada_recipe *recipe, levada_sample_function *function, const char *function_name,
                                   const char *loss);
#define LEVADA_NAMED(function) function, #function

// These two go back through the network's latest pass, a forward one, from its outputs' gradient in field `gradient`.
// The first writes the gradient of its input field `input` to field `to`. The second takes a step of Adam; several
// in a row make one step, which the first one's `max_grad_norm` clips as a whole.
LEVADA_API void levada_recipe_backward(levada_recipe *recipe, int network, int gradient, int input, int to);
LEVADA_API void levada_recipe_learn(levada_recipe *recipe, int network, int gradient);

// What an algorithm takes over: its kind of action, its way to explore and to move targets, and the settings for those.
typedef enum levada_family {
  // As DQN. Network 0 gives one or more rows of `choices` values, and the best mean of a column wins, but for epsilon.
  // Targets move every `target_update_interval` steps.
  LEVADA_DISCRETE,
  // As DDPG. Network 0 gives `actions` values, whose tanh is the action before noise. A target moves by `tau` whenever
  // its network learns.
  LEVADA_CONTINUOUS,
  // As SAC. The same, but that many log deviations follow, which are clipped to [-20, 2] to draw what the tanh takes.
  LEVADA_GAUSSIAN,
} levada_family;

typedef struct levada_algorithm {
  size_t size;         // sizeof(levada_algorithm)
  const char *name;    // Lower-case letters, digits, '-' and '_'.
  const char *summary; // May be null.
  levada_family family;
  const levada_setting *settings; // Its own. May be null.
  const char *defaults;           // YAML that changes defaults of the family's settings. May be null.
  const char *presets;            // YAML in the form of a zoo file. May be null.
  const char *code;               // From LEVADA_CODE.
  // Called once for each run. To refuse a setting: `return levada_fail(recipe->error, LEVADA_INVALID, ...)`.
  levada_status (*describe)(levada_recipe *recipe);
} levada_algorithm;

// These two are to algorithms what their namesakes in <levada/catalogue.h> are to actor types. The built-in ones are
// listed with only a name, a summary and a family.
LEVADA_API levada_status levada_catalogue_add_algorithm(levada_catalogue *catalogue, const levada_algorithm *algorithm,
                                                        levada_error *error);
LEVADA_API const levada_algorithm *levada_catalogue_algorithm(const levada_catalogue *catalogue, size_t index);

#endif
