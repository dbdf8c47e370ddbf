// The memory that Levada shares with its Python workers. python/worker/link.py must agree.
//
// It holds a control block for each worker, and then a slot for each copy of the environment. A slot is an order, the
// floats of an action, an outcome, the frame after the step, and the first frame of the next episode, each on whole
// cache lines. Levada writes only before it posts `go`, and a worker only before it posts `done`.
#ifndef LEVADA_RL_GYM_LINK_H
#define LEVADA_RL_GYM_LINK_H

#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>

// Python's file descriptors. Its workers are killed when the lifeline closes. The mail is a file that holds the request
// in JSON, and then the first worker's description of the spaces.
enum { GYM_LIFELINE = 3, GYM_SHARED, GYM_MAIL };
enum { GYM_STEP = 1, GYM_RESET };
enum { GYM_RAISED = 1, GYM_REFUSED, GYM_UNKNOWN_ID, GYM_NO_GYMNASIUM };
enum { GYM_LINE = 64 };

typedef struct gym_control {
  _Alignas(GYM_LINE) sem_t go;
  _Alignas(32) int32_t command;
  _Alignas(GYM_LINE) sem_t done;
  _Alignas(32) int32_t failure; // It stays set.
  int32_t culprit;              // Which of the worker's copies failed.
  uint32_t digest;              // Of the spaces.
  _Alignas(GYM_LINE) char message[896];
} gym_control;

_Static_assert(sizeof(gym_control) == 1024, "a semaphore must fit in 32 bytes");

typedef struct gym_order {
  _Alignas(GYM_LINE) int64_t choice;
  int64_t seed;
} gym_order;

typedef struct gym_outcome {
  _Alignas(GYM_LINE) double reward;
  double ending;                  // 1 if terminated, -1 if only truncated. The worker has then reset the copy.
  double game_reward, game_steps; // Atari: of a whole game that has just ended; otherwise 0.
} gym_outcome;

#endif
