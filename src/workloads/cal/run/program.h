// A flat network as actors of a flow.
#ifndef LEVADA_CAL_PROGRAM_H
#define LEVADA_CAL_PROGRAM_H

#include "workloads/cal/natives/world.h"
#include "workloads/cal/network/network.h"

typedef struct cal_program cal_program;

typedef struct cal_options {
  const char *prefix; // Stands before each instance's name. May be null.
  bool unchecked;     // Indices are not checked on the CPU.
  bool tight;         // Channels on the CPU hold no more than the network asks for.
  bool loose;         // They may hold more, even where that is a risk.
  bool unfused;       // Each instance is an actor of its own.
  bool open;          // The caller connects the network's own ports. Otherwise they are left unconnected.
  bool only_checks;   // Natives need not be found. The flow cannot run.
} cal_options;

// Classifies the network's actors, generates their code and adds them to the flow, which must own the compiler. The
// code is compiled when a job first needs it. Messages go to the compiler's, as for cal_attempt.
levada_status cal_program_add(levada_flow *flow, cal_compiler *c, const cal_network *network, cal_world *world,
                              cal_options options, cal_program **out_program, levada_error *error);

// With `open`: the "ACTOR.PORT" names behind one of the network's own ports, and null after the last. An input has any
// number, and an output at most one. Their tokens are scalars, and an input's have the type of the network's port.
const char *cal_program_port(const cal_program *program, size_t port, size_t index);

#endif
