// The worker processes of one pool: starting them, telling them what to do, and waiting for their answers.
#ifndef LEVADA_RL_GYM_CREW_H
#define LEVADA_RL_GYM_CREW_H

#include "workloads/rl/config.h"
#include "workloads/rl/gym/gym.h"
#include "workloads/rl/gym/link.h"
#include "workloads/rl/gym/process.h"

typedef struct gym_crew {
  const rl_gym *gym;
  size_t copies, count; // Worker `i` has the copies from `i * copies / count` on.
  gym_process process;
  gym_control *controls;
  size_t heard; // Workers that have answered the latest command.
  uint64_t spin_ns, worker_spin_ns;
  unsigned misses, rests; // Spins in vain in a row, and the waits for which it will not spin.
} gym_crew;

// Returns when every copy is made, with the same spaces. Call gym_crew_deinit even when it fails.
levada_status gym_crew_init(gym_crew *crew, const rl_gym *gym, const levada_settings *arguments,
                            const rl_config *config, levada_error *error);
void gym_crew_deinit(gym_crew *crew);

// Sets them all to work, once they have answered the command before.
void gym_crew_command(gym_crew *crew, int32_t command);

// Waits until the slots up to that of `copy` are written.
levada_status gym_crew_await(gym_crew *crew, size_t copy, levada_error *error);

#endif
