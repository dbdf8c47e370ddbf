// The macros of <levada/algorithm.h>, on a GPU.
typedef nn_sample levada_sample;

#define LEVADA_OBSERVATION RL_OBSERVATION
#define LEVADA_ACTION RL_ACTION
#define LEVADA_REWARD RL_REWARD
#define LEVADA_NEXT_OBSERVATION RL_NEXT_OBSERVATION
#define LEVADA_OWN_FIELDS RL_TRANSITION_FIELDS

#define LEVADA_AT NN_AT
#define LEVADA_WIDTH NN_WIDTH
#define LEVADA_NUMBER(sample, number) ((sample)->numbers[RL_GAMMA + 1 + (number)])
#define LEVADA_SHARE(sample) ((sample)->share)
#define LEVADA_DISCOUNT(sample) ((1.0f - NN_AT(sample, RL_TERMINATED, 0)) * (sample)->numbers[RL_GAMMA])
#define LEVADA_WEIGHT(sample) rl_weigh(sample, 1.0f)
