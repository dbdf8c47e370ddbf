// Actors that work item by item on chunks. A firing takes one chunk from each input, all with the same number of items,
// and gives as many items at each output. A user's kernel is one, and so is a lifted actor.
#ifndef LEVADA_GRAPHS_ITEMS_H
#define LEVADA_GRAPHS_ITEMS_H

#include "engine/graph/travel.h"

enum { ITEM_MOST_PORTS = 16, ITEM_MOST_BYTES = 1 << 20 };

// What the bytes of a port are.
typedef struct item {
  levada_dtype dtype;
  size_t size_bytes;
  const char *origin; // For messages, on an input: the file or port that its bytes come from.
} item;

// The shapes of its ports are set before it joins a graph.
typedef struct item_actor {
  levada_actor_type type;
  levada_port ports[ITEM_MOST_PORTS + 1];
  item items[ITEM_MOST_PORTS];
  size_t port_count;
} item_actor;

void item_actor_add_port(item_actor *self, const char *name, levada_direction direction, item kind);

// Points `out_items` at the items of firing `index` of a call, and sets the sizes of its output chunks.
levada_status item_actor_open(const levada_firing *firing, size_t index, void **out_items, size_t *out_count,
                              levada_error *error);

// The two refusals: an input that stops within an item, and inputs of which one is longer.
levada_status item_refuse_cut(const item *kind, levada_error *error);
levada_status item_refuse_uneven(const item *a, const item *b, levada_error *error);

// item_travel.c

extern const actor_travel item_travel;

// The `describe` of an item actor, whose ports are already set.
levada_status item_describe(levada_actor *actor, levada_error *error);

// lifted.c

// An item actor that calls the CPU variant of a static actor with tensor ports. Its item is the tokens of one firing.
// `*out_lifted` is null if the actor cannot be lifted, and is otherwise the caller's to free.
levada_status lifted_create(const char *name, const levada_actor_type *type, const levada_settings *settings,
                            item_actor **out_lifted, levada_error *error);

// adapter.c

// A dynamic actor that passes on the bytes of each of its inputs in tokens of another size or kind. Its output chunks
// are full but for the last, and so keep step with each other.
typedef struct adapter {
  levada_actor_type type;
  levada_port ports[2 * ITEM_MOST_PORTS + 1]; // An input and its output, and so on.
  item items[ITEM_MOST_PORTS];                // Each stream must hold a whole number of these.
  size_t stream_count;
  size_t least_bytes; // A stream of tensors must be empty or hold this and then whole items: its reader peeks.
  char names[2 * ITEM_MOST_PORTS][8];
} adapter;

void adapter_init(adapter *self);
// Takes the shape and kind of both ports. The shape of `to` holds whole items, if it is of chunks.
void adapter_add_stream(adapter *self, levada_port from, levada_port to, item kind);

#endif
