// One rank's part in a leg: a job of its own, which is run once for each item.
//
// Rank 0 sends a LETTER_LEG with a leg_head and its leg_values, and then a LETTER_ACTOR for each actor. The rank
// replies when its job is ready. Each LETTER_ITEM then goes on to the next leg, or to rank 0 as a LETTER_RESULT.
#ifndef LEVADA_RUN_CLUSTER_LEG_H
#define LEVADA_RUN_CLUSTER_LEG_H

#include "engine/graph/travel.h"
#include "engine/run/cluster/chain.h"
#include "engine/run/cluster/letter.h"

typedef struct leg_head {
  size_t index; // Among the chain's legs.
  bool last;
  bool trial; // It times its actors on one item, replies with their nanoseconds, and trades nothing with other slices.
  size_t slice, slices;
  uint8_t members[SPREAD_MAX_SLICES]; // The rank of each slice.
  // The slices that have nothing for the first. Each tells it when an item is done, so that none pile up there.
  uint32_t mute;
  device_address device;
  size_t actor_count, value_count;
  // When it is paced: the time that an item is to take, and the link that its letters are to cross.
  double pace_ns;
  platform_link link;
} leg_head;

typedef struct leg_value {
  size_t id; // In the chain.
  levada_shape shape;
  levada_token_kind kind;
  size_t tokens, size_bytes;
  size_t rows; // As chain_rows.
  bool enters, leaves, read;
  bool traded; // Some slice needs bytes of it that another has.
  extent own[SPREAD_MAX_SLICES], needed[SPREAD_MAX_SLICES];
  double due_ns; // How far into `pace_ns` it is complete.
} leg_value;

// Its name, its settings and the name of its travel or type follow, and then what its travel packs.
typedef struct leg_actor {
  travel_arrival home;            // On rank 0, the actor as it is. Otherwise zeros.
  const actor_travel *own_travel; // On rank 0, which may have no catalogue.
  bool travels, sliced;
  size_t port_count, values[LEVADA_MAX_PORTS];
} leg_actor;

// leg_send.c

typedef struct leg_order {
  const chain *whole;
  uint64_t topic;
  size_t first, count;   // Of the chain's actors.
  leg_head head;         // Its counts and its pace are filled in.
  const double *pace_ns; // Null, or for each actor of the chain.
} leg_order;

// Does not wait for the reply.
levada_status leg_send(size_t rank, const leg_order *order, levada_error *error);

// Ends a topic on each of the ranks, and waits for them. With `hurried`, it gives up on the cluster if they are slow.
void leg_recall(uint64_t ranks, uint64_t topic, bool hurried);

// leg.c

typedef struct leg leg;

// What a value's own actors see.
typedef struct leg_slot {
  leg *leg;
  const leg_value *value;
  char source[GRAPH_MAX_NAME + 80]; // The port that its readers take it from.
} leg_slot;

struct leg {
  leg *next;
  uint64_t topic;
  letter *orders;
  const leg_head *head;
  leg_slot *slots;
  levada_graph *graph;
  levada_job *job;
  struct leg_guest *guests;
  size_t guest_count, room_bytes;
  struct stopwatch *watches;
  char last_trade[40];         // The port `after` of the latest trade that was added.
  letter *in, *out;            // While an item runs.
  uint64_t clock_ns, paced_ns; // When it is paced: the time that it has reached, and how much of `pace_ns` that covers.
};

// These take their letter. Destroy the leg also after a failure.
levada_status leg_create(letter *orders, leg **out_leg, levada_error *error);
levada_status leg_admit(leg *self, letter *actor, const struct levada_catalogue *catalogue, levada_error *error);
void leg_destroy(leg *self);

// Once it has all its actors. `options` are the rank's own.
levada_status leg_start(leg *self, const levada_settings *options, levada_error *error);

// leg_run.c

// Takes the letter.
levada_status leg_run(leg *self, letter *item, levada_error *error);

// The actors at a value's ends, whose context is its leg_slot. A trade has the ports `in`, `out` and `after`, and each
// but the first also `before`, so that all slices trade in one order.
extern const levada_actor_type leg_enter_type, leg_leave_type, leg_first_trade_type, leg_trade_type;

#endif
