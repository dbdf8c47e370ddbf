// A block for each environment, whose threads are 32 parts of a sum by 8 actions. `latents` is the last hidden layer
// before its activation.
LEVADA_KERNEL_OF(256)
void explore(LEVADA_BUFFER(const float, observations), LEVADA_BUFFER(const float, block),
             LEVADA_BUFFER(const float, latents), LEVADA_BUFFER(sde_clock, clocks), LEVADA_BUFFER(float, matrices),
             LEVADA_BUFFER(float, outputs), sde_rules rules) {
  LEVADA_OPEN(const float, observations);
  LEVADA_OPEN(const float, block);
  LEVADA_OPEN(const float, latents);
  LEVADA_OPEN(sde_clock, clocks);
  LEVADA_OPEN(float, matrices);
  LEVADA_OPEN(float, outputs);
  LEVADA_SHARED float sums[2 * 256];
  levada_u64 env = LEVADA_BLOCK;
  int t = LEVADA_THREAD;
  sde_clock before = clocks[env];
  sde_clock clock = sde_tick(rules, before, observations[env * (rules.observation + 1) + rules.observation] != 0.0f);
  LEVADA_GLOBAL float *matrix = matrices + env * rules.units * rules.actions;
  for (int first = 0; first < rules.actions; first += 8) {
    levada_u64 action = first + t % 8;
    float mean = 0.0f, noise = 0.0f;
    for (levada_u64 unit = t / 8; unit < rules.units && action < rules.actions; unit += 32) {
      levada_u64 i = unit * rules.actions + action;
      if (clock.draws != before.draws) matrix[i] = sde_entry(rules, clock, env, block, i);
      float h = activate(latents[env * rules.units + unit], rules.activation);
      mean = fmaf(h, block[rules.weights + action * rules.stride + unit], mean);
      noise = fmaf(h, matrix[i], noise);
    }
    sums[t] = mean, sums[256 + t] = noise;
    LEVADA_BARRIER();
    if (t < 8 && action < rules.actions) {
      for (int part = 1; part < 32; part++) mean += sums[8 * part + t], noise += sums[256 + 8 * part + t];
      outputs[env * rules.actions + action] =
          rl_clamp(mean + block[rules.biases + action], -rules.clip_mean, rules.clip_mean) + noise;
    }
    LEVADA_BARRIER();
  }
  if (t == 0) clocks[env] = clock;
}
