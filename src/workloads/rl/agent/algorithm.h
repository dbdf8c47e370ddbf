// The algorithms, each as a recipe. Model 0 of a recipe is the network that acts. With continuous actions its
// first outputs are the greedy action, before tanh.
#ifndef LEVADA_RL_AGENT_ALGORITHM_H
#define LEVADA_RL_AGENT_ALGORITHM_H

#include "workloads/nn/recipe.h"
#include "workloads/rl/config.h"

// The recipe's clock counts steps of all the environments together.
void rl_recipe_init(nn_recipe *recipe, const rl_config *config, const rl_sizes *sizes);

#endif
