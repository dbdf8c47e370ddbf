// Algorithms for test_own_algorithms.py: DDPG and SAC restated, and one whose description is a setting. With
// BAD_ALGORITHM in the environment, it registers one that has that fault.
#include <levada/algorithm.h>

#include <stdlib.h>
#include <string.h>

// clang-format off
// Several of these names are words of OpenCL or C++, or names in Levada's own kernels.
LEVADA_CODE(ddpg_code,
  enum { NEXT_ACTION = LEVADA_OWN_FIELDS, NEXT_VALUE, VALUE, STATUS, HEADER, ERROR, NOISE };

  LEVADA_FUNCTION float activate(const levada_sample *s, int field) {
    for (int i = 0; i < LEVADA_WIDTH(s, field); i++) LEVADA_AT(s, field, i) = tanhf(LEVADA_AT(s, field, i));
    return 0.0F;
  }
  LEVADA_FUNCTION float memory(const levada_sample *s) {
    activate(s, NEXT_ACTION);
    for (int i = 0; i < LEVADA_WIDTH(s, NOISE); i++) {
      float noise = fminf(fmaxf(LEVADA_NUMBER(s, 0) * LEVADA_AT(s, NOISE, i), -0.5F), 0.5F);
      LEVADA_AT(s, NEXT_ACTION, i) = fminf(fmaxf(LEVADA_AT(s, NEXT_ACTION, i) + noise, -1.0F), 1.0F);
    }
    return 0.0F;
  }
  LEVADA_FUNCTION float sample(const levada_sample *s) { return activate(s, LEVADA_ACTION); }

  LEVADA_FUNCTION float update(const levada_sample *s) {
    float local = LEVADA_AT(s, VALUE, 0) - (LEVADA_AT(s, LEVADA_REWARD, 0) + LEVADA_DISCOUNT(s) * LEVADA_AT(s, NEXT_VALUE, 0));
    LEVADA_AT(s, STATUS, 0) = LEVADA_NUMBER(s, 7) * local * LEVADA_SHARE(s) * LEVADA_WEIGHT(s);
    LEVADA_AT(s, ERROR, 0) = local;
    return local * local * LEVADA_WEIGHT(s);
  }

  LEVADA_FUNCTION float kernel(const levada_sample *s) {
    LEVADA_AT(s, STATUS, 0) = -LEVADA_SHARE(s);
    return -LEVADA_AT(s, VALUE, 0);
  }

  LEVADA_FUNCTION float transpose(const levada_sample *s) {
    for (int i = 0; i < LEVADA_WIDTH(s, HEADER); i++) {
      float new = LEVADA_AT(s, LEVADA_ACTION, i);
      LEVADA_AT(s, HEADER, i) *= 1.e0F - new * new;
    }
    return 0.0F;
  }
);

// With one critic, and no limit to the log deviations.
LEVADA_CODE(sac_code,
  enum { NEXT = LEVADA_OWN_FIELDS, Q, NEXT_Q, OF_Q, POLICY, OF_POLICY, UNIT, LOG_PROB, OF_ACTION, LOG_COEF, OF_LOG_COEF, NOW_UNIT };

  LEVADA_FUNCTION float squash(const levada_sample *s, int units, int to) {
    int actions = LEVADA_WIDTH(s, UNIT);
    LEVADA_AT(s, LOG_PROB, 0) = 0.0F;
    for (int i = 0; i < actions; i++) {
      float log_std = LEVADA_AT(s, POLICY, actions + i), unit = LEVADA_AT(s, units, i);
      float action = LEVADA_AT(s, to, i) = tanhf(LEVADA_AT(s, POLICY, i) + expf(log_std) * unit);
      LEVADA_AT(s, LOG_PROB, 0) -= 0.5F * unit * unit + log_std + 0.9189385F + logf(1.0F - action * action + 1e-6F);
    }
    return 0.0F;
  }
  LEVADA_FUNCTION float act_next(const levada_sample *s) { return squash(s, UNIT, NEXT); }
  LEVADA_FUNCTION float act(const levada_sample *s) { return squash(s, NOW_UNIT, LEVADA_ACTION); }
  LEVADA_FUNCTION float coef(const levada_sample *s) { return expf(LEVADA_AT(s, LOG_COEF, 0)); }

  LEVADA_FUNCTION float judge(const levada_sample *s) {
    float next = LEVADA_AT(s, NEXT_Q, 0) - coef(s) * LEVADA_AT(s, LOG_PROB, 0);
    float error = LEVADA_AT(s, Q, 0) - LEVADA_AT(s, LEVADA_REWARD, 0) - LEVADA_DISCOUNT(s) * next;
    LEVADA_AT(s, OF_Q, 0) = error * LEVADA_SHARE(s);
    return 0.5F * error * error;
  }

  LEVADA_FUNCTION float improve(const levada_sample *s) {
    LEVADA_AT(s, OF_Q, 0) = -LEVADA_SHARE(s);
    return coef(s) * LEVADA_AT(s, LOG_PROB, 0) - LEVADA_AT(s, Q, 0);
  }

  LEVADA_FUNCTION float tune(const levada_sample *s) {
    int actions = LEVADA_WIDTH(s, UNIT);
    float weight = coef(s) * LEVADA_SHARE(s), excess = LEVADA_AT(s, LOG_PROB, 0) - (float)actions;
    for (int i = 0; i < actions; i++) {
      float action = LEVADA_AT(s, LEVADA_ACTION, i), slope = 1.0F - action * action;
      float gradient = LEVADA_AT(s, OF_POLICY, i) = slope * (LEVADA_AT(s, OF_ACTION, i) + weight * 2.0F * action / (slope + 1e-6F));
      LEVADA_AT(s, OF_POLICY, actions + i) = gradient * expf(LEVADA_AT(s, POLICY, actions + i)) * LEVADA_AT(s, NOW_UNIT, i) - weight;
    }
    LEVADA_AT(s, OF_LOG_COEF, 0) = -excess * LEVADA_SHARE(s);
    return -excess * LEVADA_AT(s, LOG_COEF, 0);
  }
);

static const float outside = 2;

LEVADA_CODE(scripted_code,
  LEVADA_FUNCTION float copy(const levada_sample *s, int from, int to, int count) {
    for (int i = 0; i < count; i++) LEVADA_AT(s, to, i) = LEVADA_AT(s, from, 0) * outside;
    return LEVADA_AT(s, from, 0);
  }
  LEVADA_FUNCTION float whole(const levada_sample *s) { return copy(s, 6, 7, LEVADA_WIDTH(s, 7)); }
  LEVADA_FUNCTION float part(const levada_sample *s) { return copy(s, 6, 7, 1); }
  LEVADA_FUNCTION float overrun(const levada_sample *s) { return copy(s, 6, 7, LEVADA_WIDTH(s, 7) + 1); }
  LEVADA_FUNCTION float spoil(const levada_sample *s) { return copy(s, 6, LEVADA_OBSERVATION, 1); }
  LEVADA_FUNCTION float rate(const levada_sample *s) { return LEVADA_AT(s, 8, 0) = whole(s); }
  LEVADA_FUNCTION float rerate(const levada_sample *s) { return copy(s, 6, 8, 1); }
);
// clang-format on

enum { ACTOR, CRITIC, COEF };

static levada_status describe_sac(levada_recipe *r) {
  size_t size = sizeof(levada_network), n = r->actions;
  levada_recipe_network(r, ACTOR, &(levada_network){size, "actor", NULL, r->observations, 2 * n});
  levada_recipe_network(r, CRITIC, &(levada_network){size, "critic.qf0", "critic_target.qf0", r->observations + n, 1});
  levada_recipe_network(r, COEF, &(levada_network){size, "log_ent_coef", .outputs = 1, .initial = -2});
  const size_t widths[] = {n, 1, 1, 1, 2 * n, 2 * n, n, 1, n, 1, 1, n};
  for (int field = NEXT; field <= NOW_UNIT; field++) levada_recipe_field(r, field, widths[field - NEXT]);

  levada_recipe_draw(r, UNIT);
  levada_recipe_forward(r, ACTOR, LEVADA_NEXT_OBSERVATION, POLICY);
  levada_recipe_forward(r, COEF, 0, LOG_COEF);
  levada_recipe_call(r, LEVADA_NAMED(act_next), NULL);
  levada_recipe_target(r, CRITIC, LEVADA_NEXT_OBSERVATION, NEXT_Q);
  levada_recipe_forward(r, CRITIC, LEVADA_OBSERVATION, Q);
  levada_recipe_call(r, LEVADA_NAMED(judge), "critic_loss");
  levada_recipe_learn(r, CRITIC, OF_Q);

  levada_recipe_draw(r, NOW_UNIT);
  levada_recipe_forward(r, ACTOR, LEVADA_OBSERVATION, POLICY);
  levada_recipe_forward(r, COEF, 0, LOG_COEF);
  levada_recipe_call(r, LEVADA_NAMED(act), NULL);
  levada_recipe_forward(r, CRITIC, LEVADA_OBSERVATION, Q);
  levada_recipe_call(r, LEVADA_NAMED(improve), "actor_loss");
  levada_recipe_call(r, LEVADA_NAMED(coef), "ent_coef");
  levada_recipe_backward(r, CRITIC, OF_Q, LEVADA_ACTION, OF_ACTION);
  levada_recipe_call(r, LEVADA_NAMED(tune), "ent_coef_loss");
  levada_recipe_learn(r, ACTOR, OF_POLICY);
  levada_recipe_learn(r, COEF, OF_LOG_COEF);
  return LEVADA_OK;
}

// With a `policy_delay` it is TD3 with one critic.
static levada_status describe_ddpg(levada_recipe *r) {
  int64_t delay = 0;
  if (levada_settings_integer(r->settings, "policy_delay", 0, 100, &delay, r->error)) return LEVADA_INVALID;
  if (delay) levada_recipe_delay(r, (uint64_t)delay);
  levada_recipe_number(r, 0, delay ? 0.4 : 0);
  size_t size = sizeof(levada_network);
  levada_recipe_network(r, ACTOR, &(levada_network){size, "actor.mu", "actor_target.mu", r->observations, r->actions});
  levada_recipe_network(r, CRITIC,
                        &(levada_network){size, "critic.qf0", "critic_target.qf0", r->observations + r->actions, 1});
  for (int field = NEXT_ACTION; field <= NOISE; field++)
    levada_recipe_field(r, field, field == NEXT_ACTION || field == HEADER || field == NOISE ? r->actions : 1);
  levada_recipe_number(r, 7, 2);
  levada_recipe_priority(r, ERROR);

  levada_recipe_draw(r, NOISE);
  levada_recipe_target(r, ACTOR, LEVADA_NEXT_OBSERVATION, NEXT_ACTION);
  levada_recipe_call(r, LEVADA_NAMED(memory), NULL);
  levada_recipe_target(r, CRITIC, LEVADA_NEXT_OBSERVATION, NEXT_VALUE);
  levada_recipe_forward(r, CRITIC, LEVADA_OBSERVATION, VALUE);
  levada_recipe_call(r, LEVADA_NAMED(update), "critic_loss");
  levada_recipe_learn(r, CRITIC, STATUS);

  levada_recipe_forward(r, ACTOR, LEVADA_OBSERVATION, LEVADA_ACTION);
  levada_recipe_call(r, LEVADA_NAMED(sample), NULL);
  levada_recipe_forward(r, CRITIC, LEVADA_OBSERVATION, VALUE);
  levada_recipe_call(r, LEVADA_NAMED(kernel), "actor_loss");
  levada_recipe_backward(r, CRITIC, STATUS, LEVADA_ACTION, HEADER);
  levada_recipe_call(r, LEVADA_NAMED(transpose), NULL);
  levada_recipe_learn(r, ACTOR, HEADER);
  return LEVADA_OK;
}

static void follow_call(levada_recipe *r, const char *name, const char *loss) {
  static const struct {
    levada_sample_function *function;
    const char *name;
  } known[] = {{LEVADA_NAMED(part)}, {LEVADA_NAMED(overrun)}, {LEVADA_NAMED(spoil)},
               {LEVADA_NAMED(rate)}, {LEVADA_NAMED(rerate)},  {LEVADA_NAMED(whole)}};
  size_t i = 0;
  while (known[i].function != whole && strcmp(known[i].name, name) != 0) i++;
  levada_recipe_call(r, known[i].function, name, *loss ? loss : NULL);
}

// line = call argument...; a network's last two are its names.
static void follow_line(levada_recipe *r, char *line) {
  const char *words[6];
  int n[6];
  for (size_t i = 0; i < 6; i++) {
    words[i] = line ? strsep(&line, " ") : "";
    n[i] = (int)strtol(words[i], NULL, 10);
  }
  const levada_network network = {sizeof network, words[4], *words[5] ? words[5] : NULL, (size_t)n[2], (size_t)n[3]};
  if (strcmp(*words, "network") == 0) levada_recipe_network(r, n[1], &network);
  if (strcmp(*words, "field") == 0) levada_recipe_field(r, n[1], (size_t)n[2]);
  if (strcmp(*words, "number") == 0) levada_recipe_number(r, n[1], strtod(words[2], NULL));
  if (strcmp(*words, "epsilon") == 0) levada_recipe_adam_epsilon(r, strtod(words[1], NULL));
  if (strcmp(*words, "priority") == 0) levada_recipe_priority(r, n[1]);
  if (strcmp(*words, "delay") == 0) levada_recipe_delay(r, (uint64_t)n[1]);
  if (strcmp(*words, "draw") == 0) levada_recipe_draw(r, n[1]);
  if (strcmp(*words, "forward") == 0) levada_recipe_forward(r, n[1], n[2], n[3]);
  if (strcmp(*words, "target") == 0) levada_recipe_target(r, n[1], n[2], n[3]);
  if (strcmp(*words, "backward") == 0) levada_recipe_backward(r, n[1], n[2], n[3], n[4]);
  if (strcmp(*words, "learn") == 0) levada_recipe_learn(r, n[1], n[2]);
  if (strcmp(*words, "call") == 0) follow_call(r, words[1], words[2]);
}

static levada_status describe_scripted(levada_recipe *r) {
  char *script = strdup(levada_settings_get(r->settings, "script")), *rest = script;
  while (rest) follow_line(r, strsep(&rest, ";"));
  free(script);
  return LEVADA_OK;
}

static const levada_algorithm ddpg = {sizeof ddpg,
                                      "my-ddpg",
                                      .family = LEVADA_CONTINUOUS,
                                      .settings = (const levada_setting[]){{"policy_delay", "0"}, {0}},
                                      .code = ddpg_code,
                                      .describe = describe_ddpg};

static const levada_algorithm sac = {sizeof sac, "my-sac", .family = LEVADA_GAUSSIAN, .code = sac_code,
                                     .describe = describe_sac};

levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error) {
  static levada_setting settings[] = {{"script", ""}, {0}};
  static levada_algorithm scripted = {sizeof scripted, "scripted", .settings = settings, .code = scripted_code,
                                      .describe = describe_scripted};
  const char *fault = getenv("BAD_ALGORITHM");
  if (!fault) fault = "";
  if (strcmp(fault, "size") == 0) scripted.size = 8;
  if (strcmp(fault, "describe") == 0) scripted.describe = NULL;
  if (strncmp(fault, "name=", 5) == 0) scripted.name = fault + 5;
  if (strncmp(fault, "setting=", 8) == 0) settings[0].name = fault + 8;
  if (strncmp(fault, "code=", 5) == 0) scripted.code = fault + 5;
  if (strncmp(fault, "defaults=", 9) == 0) scripted.defaults = fault + 9;
  levada_status status = levada_catalogue_add_algorithm(catalogue, &ddpg, error);
  if (status == LEVADA_OK) status = levada_catalogue_add_algorithm(catalogue, &sac, error);
  return status == LEVADA_OK ? levada_catalogue_add_algorithm(catalogue, &scripted, error) : status;
}
