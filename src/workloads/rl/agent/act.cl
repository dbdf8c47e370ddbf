// Each environment counts its own steps, so that no thread waits for another.
LEVADA_KERNEL void act(LEVADA_BUFFER(const float, observations), LEVADA_BUFFER(const float, outputs),
                       LEVADA_BUFFER(levada_u64, steps), LEVADA_BUFFER(float, noise), LEVADA_BUFFER(float, actions),
                       explore_rules rules) {
  LEVADA_OPEN(const float, observations);
  LEVADA_OPEN(const float, outputs);
  LEVADA_OPEN(levada_u64, steps);
  LEVADA_OPEN(float, noise);
  LEVADA_OPEN(float, actions);
  LEVADA_FOR_EACH (env, (levada_u64)rules.envs)
    explore_act(rules, steps[env]++, env, observations, outputs, noise, actions);
}
