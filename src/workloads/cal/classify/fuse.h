// Which instances can go to a device, and which of them share a kernel.
//
// An instance joins a group if all its readers are in it. Only the last member's outputs leave, so the group waits for
// no token that its members would not have waited for.
#ifndef LEVADA_CAL_FUSE_H
#define LEVADA_CAL_FUSE_H

#include "workloads/cal/classify/cadence.h"
#include "workloads/cal/network/network.h"

// What stands at one port of a member.
typedef struct cal_joint {
  bool outer;
  size_t index; // Of the group's port, or else of its buffer.
} cal_joint;

typedef struct cal_group_member {
  size_t instance;
  cal_entity *actor;
  size_t cycles; // In one iteration of the group.
  cal_container *wires;
  cal_joint *joints;
  size_t wait;    // The iterations of a warm-up until its inputs are right.
  size_t backlog; // The iterations that the channels from it to the last member would have held.
  bool gathers;   // It reads its taps straight from the group's inputs.
} cal_group_member;

// A port of a group, or a buffer between its members.
typedef struct cal_lane {
  cal_container container;
  size_t tokens;       // In an iteration, at most.
  size_t member, port; // The first that uses it.
} cal_lane;

typedef struct cal_group {
  cal_group_member *members; // Writers come before their readers.
  size_t member_count;
  cal_lane *ports, *buffers; // The inputs come first.
  size_t port_count, input_count, buffer_count;
  size_t warm_up; // The iterations that must precede a slice,
  size_t history; // and those before them whose tokens it reads.
  bool varies;
  double work; // Of an iteration.
  size_t private_bytes, table_bytes, inlined;
} cal_group;

typedef struct cal_berth {
  const cal_cadence *cadence;
  const char *obstacle; // The actor's own, or one of its place in the network. Null for a member of a group.
  cal_place place;
  cal_group *group;
  const cal_connection **sources; // Of each input; null if it is not connected.
  cal_container *wires;
  const cal_connection **readers;
  size_t reader_count;
} cal_berth;

static inline size_t cal_room_of(const cal_connection *link) {
  return link->buffer_tokens ? link->buffer_tokens : CAL_DEFAULT_BUFFER;
}

// One for each instance. Without `open`, the network's own ports count as unconnected.
cal_berth *cal_fuse(cal_compiler *c, const cal_network *network, bool open, bool fuses);

#endif
