// Who is in this process's cluster.
#ifndef LEVADA_RUN_CLUSTER_ROSTER_H
#define LEVADA_RUN_CLUSTER_ROSTER_H

#include <levada/catalogue.h>

typedef struct member {
  char version[32], host[48]; // The host is known by its kernel's boot.
  char stamp[24];             // Tells its processor and its build from others.
  uint64_t layout;            // Of the structs that travel.
  uint64_t cpu_set;           // A hash of the cores that it may use.
  size_t cores;               // Its share of them, among the ranks that have the same.
  size_t neighbours, seat;    // The ranks on its host, and its place among them.
  size_t rivals;              // The ranks on its cores, itself included.
  bool crowded;               // There are more of those than cores.
  double memory_bytes;        // Its share of the host's.
} member;

// Each rank's own, and on rank 0 everyone's. Without a cluster there is only rank 0.
const member *roster_member(size_t rank);

// Where this rank finds the actors that it is sent. Null without a cluster.
const levada_catalogue *roster_catalogue(void);

// Whether this process leads a cluster of several ranks.
bool roster_leads(void);

#endif
