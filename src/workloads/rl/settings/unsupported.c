#include "engine/base/error.h"
#include "workloads/rl/settings/keys.h"

#include <string.h>

static const char no_wrappers[] = "of the zoo's hooks in Python, Levada runs only env_wrapper";
static const char plain_replay[] = "Levada's replay buffer is set by n_steps and prioritized_replay";
static const char only_adam[] = "Levada has only Adam, with PyTorch's defaults";

static const struct {
  const char *key;
  const char *harmless; // Values that change nothing, as literal_is takes them; null when there is none.
  const char *reason;
} unsupported[] = {
    {"vec_env_wrapper", "none", no_wrappers},
    {"callback", "none", no_wrappers},
    {"monitor_kwargs", "none", no_wrappers},
    {"replay_buffer_class", "none|ReplayBuffer", plain_replay},
    {"handle_timeout_termination", "true", "Levada always bootstraps at a time limit"},
    {"action_noise", "none", "noise is set by noise_type and noise_std"},
    {"share_features_extractor", "true|false", "expected true or false"},
    {"optimizer_class", "Adam|optim.Adam|th.optim.Adam|torch.optim.Adam", only_adam},
    {"optimizer_kwargs", "none", only_adam},
    {"stats_window_size", "100", "Levada averages over the last 100 episodes"},
    {"tensorboard_log", "none", "Levada writes its events into the run folder"},
    {"verbose", "0", "messages are set by --quiet"},
    {"device", "auto", "the device is set by --device"},
};

levada_status rl_keys_check_unsupported(const char *key, const literal *value, text_match *match, bool *out_known,
                                        levada_error *error) {
  for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
    text_match_offer(match, unsupported[i].key);
    *out_known = strcmp(unsupported[i].key, key) == 0;
    if (!*out_known) continue;
    if (unsupported[i].harmless && literal_is(value, unsupported[i].harmless)) return LEVADA_OK;
    rl_keys_refuse(key, value, unsupported[i].reason, error);
    return levada_fail(error, LEVADA_INVALID, "%s; remove the setting", error ? error->message : "");
  }
  return LEVADA_OK;
}
