// When an environment's exploration matrix is drawn anew: at the start of each round, and every `interval` steps of it.

typedef struct sde_rules {
  levada_u64 key, interval;          // 0 for only at the start.
  levada_u64 round;                  // Its length, in steps or else in episodes.
  levada_u64 weights, biases, table; // Of the last layer, in the network's block.
  int in_episodes, expln, activation;
  int observation, units, stride, actions;
  float clip_mean;
} sde_rules;

typedef struct sde_clock {
  levada_u64 steps;    // Of this round, with the present one.
  levada_u64 episodes; // That have begun.
  levada_u64 draws;
} sde_clock;

// Moves on to a step, whose observation may be the first of its episode.
LEVADA_FUNCTION sde_clock sde_tick(sde_rules rules, sde_clock clock, bool first) {
  if (rules.in_episodes ? first && clock.episodes % rules.round == 0 : clock.steps >= rules.round) clock.steps = 0;
  clock.draws += clock.steps == 0 || (rules.interval != 0 && clock.steps % rules.interval == 0);
  clock.episodes += first;
  clock.steps++;
  return clock;
}

LEVADA_FUNCTION float sde_entry(sde_rules rules, sde_clock clock, levada_u64 env, LEVADA_GLOBAL const float *block,
                                levada_u64 index) {
  return nn_spread_draw(nn_spread_std(block[rules.table + index], rules.expln),
                        random_bits(random_bits(rules.key, clock.draws), env), index);
}
