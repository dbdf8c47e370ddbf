// The statistics that a policy was trained with. They are JSON in the header of its own file, so that the two cannot
// be parted, and the tensors stay those of SB3. docs/training.md describes the format.
#ifndef LEVADA_RL_STATISTICS_H
#define LEVADA_RL_STATISTICS_H

#include "workloads/rl/layout.h"
#include "workloads/rl/normalize/moments.h"

// Refuses observations that cannot be normalised.
levada_status rl_statistics_check(const rl_config *config, const rl_sizes *sizes, levada_error *error);

levada_status rl_statistics_write(const rl_config *config, const rl_layout *layout, const rl_moments *observed,
                                  const rl_moments *returned, levada_tensors *tensors, levada_error *error);

// Gives a scale for each float of an observation, or null if the policy takes them raw. Refuses statistics that are
// damaged, or that the settings do not expect. Free `*out_scales` also after a failure.
levada_status rl_statistics_read(const rl_config *config, const rl_sizes *sizes, const levada_tensors *tensors,
                                 rl_scale **out_scales, levada_error *error);

#endif
