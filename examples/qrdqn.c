// Quantile-regression DQN (Dabney and others, 2018) as a module, with the settings and tensor names of sb3_contrib:
//   levada train qrdqn CartPole-v1 --load build/examples/qrdqn.so
#include <levada/algorithm.h>

// clang-format off
LEVADA_CODE(code,
  // Each of the first three has a row for each quantile, and in it a value for each choice.
  enum { NEXT_QUANTILES = LEVADA_OWN_FIELDS, QUANTILES, GRADIENT, TARGETS, ERROR };

  // The choice with the highest mean of its next quantiles.
  LEVADA_FUNCTION int best_next(const levada_sample *s, int count, int choices) {
    int best = 0;
    float highest = 0.0F;
    for (int choice = 0; choice < choices; choice++) {
      float sum = 0.0F;
      for (int i = 0; i < count; i++) sum += LEVADA_AT(s, NEXT_QUANTILES, i * choices + choice);
      if (choice == 0 || sum > highest) best = choice, highest = sum;
    }
    return best;
  }

  // Each quantile meets every target under the Huber loss, tilted by the share of the returns that should lie below it.
  LEVADA_FUNCTION float quantile_loss(const levada_sample *s) {
    int count = LEVADA_WIDTH(s, TARGETS), choices = LEVADA_WIDTH(s, QUANTILES) / count;
    int chosen = (int)LEVADA_AT(s, LEVADA_ACTION, 0), best = best_next(s, count, choices);
    for (int j = 0; j < count; j++)
      LEVADA_AT(s, TARGETS, j) =
          LEVADA_AT(s, LEVADA_REWARD, 0) + LEVADA_DISCOUNT(s) * LEVADA_AT(s, NEXT_QUANTILES, j * choices + best);

    for (int i = 0; i < count * choices; i++) LEVADA_AT(s, GRADIENT, i) = 0.0F;
    float loss = 0.0F, scale = LEVADA_WEIGHT(s) / (float)count;
    for (int i = 0; i < count; i++) {
      float quantile = LEVADA_AT(s, QUANTILES, i * choices + chosen), below = ((float)i + 0.5F) / (float)count;
      float sum = 0.0F, gradient = 0.0F;
      for (int j = 0; j < count; j++) {
        float error = quantile - LEVADA_AT(s, TARGETS, j), tilt = error > 0.0F ? 1.0F - below : below;
        float slope = error > 1.0F ? 1.0F : error < -1.0F ? -1.0F : error;
        sum += tilt * slope * (error - 0.5F * slope);
        gradient += tilt * slope;
      }
      loss += sum;
      LEVADA_AT(s, GRADIENT, i * choices + chosen) = gradient * scale * LEVADA_SHARE(s);
    }
    LEVADA_AT(s, ERROR, 0) = loss / (float)count;
    return loss * scale;
  }
);
// clang-format on

static levada_status describe(levada_recipe *recipe) {
  int64_t count = 0;
  levada_network network = {sizeof network, "quantile_net.quantile_net", "quantile_net_target.quantile_net"};
  if (levada_settings_integer(recipe->settings, "n_quantiles", 1, 1000, &count, recipe->error) ||
      levada_settings_number(recipe->settings, "max_grad_norm", 0, 1e30, &network.max_grad_norm, recipe->error))
    return LEVADA_INVALID;
  network.inputs = recipe->observations;
  network.outputs = (size_t)count * recipe->choices;
  levada_recipe_network(recipe, 0, &network);
  levada_recipe_adam_epsilon(recipe, 0.01 / (double)recipe->batch_size);

  levada_recipe_field(recipe, NEXT_QUANTILES, network.outputs);
  levada_recipe_field(recipe, QUANTILES, network.outputs);
  levada_recipe_field(recipe, GRADIENT, network.outputs);
  levada_recipe_field(recipe, TARGETS, (size_t)count);
  levada_recipe_field(recipe, ERROR, 1);
  levada_recipe_priority(recipe, ERROR);

  levada_recipe_target(recipe, 0, LEVADA_NEXT_OBSERVATION, NEXT_QUANTILES);
  levada_recipe_forward(recipe, 0, LEVADA_OBSERVATION, QUANTILES);
  levada_recipe_call(recipe, LEVADA_NAMED(quantile_loss), "loss");
  levada_recipe_learn(recipe, 0, GRADIENT);
  return LEVADA_OK;
}

static const levada_algorithm qrdqn = {
    .size = sizeof qrdqn,
    .name = "qrdqn",
    .summary = "DQN that learns quantiles of each choice's return.",
    .family = LEVADA_DISCRETE,
    .settings = (const levada_setting[]){{"n_quantiles", "200", "Quantiles for each choice, 1 to 1,000."},
                                         {"max_grad_norm", "0", "The gradient's norm is clipped to this, unless 0."},
                                         {0}},
    .defaults = "{learning_rate: 5e-5, exploration_fraction: 0.005, exploration_final_eps: 0.01}",
    .presets = "CartPole-v1: {n_timesteps: 5e4, learning_rate: 2.3e-3, batch_size: 64, buffer_size: 100000,\n"
               "  learning_starts: 1000, target_update_interval: 10, train_freq: 256, gradient_steps: 128,\n"
               "  exploration_fraction: 0.16, exploration_final_eps: 0.04, net_arch: [256, 256], n_quantiles: 10}",
    .code = code,
    .describe = describe,
};

levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error) {
  return levada_catalogue_add_algorithm(catalogue, &qrdqn, error);
}
