// A share of an actor's parts (see actor_parts), kept on one rank. It answers each order of rank 0's with one reply.
#ifndef LEVADA_RUN_CLUSTER_OUTPOST_H
#define LEVADA_RUN_CLUSTER_OUTPOST_H

#include "engine/run/cluster/letter.h"

#include <levada/catalogue.h>

// With what follows the order in its letter, and what follows the status in a reply that is LEVADA_OK.
typedef enum outpost_verb {
  OUTPOST_OPEN,  // The names of the actor and of its travel, and the packed parts.
  OUTPOST_PRIME, // Gives one token of `port`.
  OUTPOST_FIRE,  // A token of each input. Gives one of each output, and then news, which a failure also gives.
  OUTPOST_SAVE,  // Gives the state.
  OUTPOST_LOAD,  // The state.
} outpost_verb;

// A LETTER_OUTPOST starts with this. Its LETTER_REPLY starts with a levada_status, and a levada_error if that is bad.
typedef struct outpost_order {
  outpost_verb verb;
  size_t port, mode, modes;
} outpost_order;

typedef struct outpost outpost;

// Takes the order. `list` holds the rank's outposts, and `options` are its own. Null when memory runs out.
letter *outpost_answer(outpost **list, letter *order, const levada_catalogue *catalogue,
                       const levada_settings *options);

// Closes the one of a topic, if there is one; or with topic 0, all.
void outpost_close(outpost **list, uint64_t topic);

#endif
