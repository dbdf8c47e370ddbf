// The spread of a network's outputs, for generalised state-dependent exploration. With `h` the last hidden layer and
// `std` from a table of logarithms, [units][outputs], an output's noise is h . (std * normal numbers) and its variance
// is h^2 . std^2.

// `expln` is Stable-Baselines3's: above 0, the deviation grows only with the logarithm.
LEVADA_FUNCTION float nn_spread_std(float log_std, bool expln) {
  return expln && log_std > 0.0f ? log1pf(log_std + 1e-6f) + 1.0f : expf(log_std);
}

// Entry `index` of an exploration matrix.
LEVADA_FUNCTION float nn_spread_draw(float std, levada_u64 key, levada_u64 index) {
  return std * random_gaussian(random_bits(key, index));
}

// The gradient of one logarithm, from the gradients of its entry of the exploration matrix and of its std^2.
LEVADA_FUNCTION float nn_spread_gradient(float log_std, bool expln, float drawn, float of_drawn, float square,
                                         float of_square) {
  float gradient = drawn * of_drawn + 2.0f * square * of_square;
  return expln && log_std > 0.0f ? gradient / (nn_spread_std(log_std, true) * (1.0f + log_std + 1e-6f)) : gradient;
}

// An update's matrix is drawn as this field would be. It is the observation, which no pass draws.
#define NN_SPREAD_FIELD 0
