// Costs for hardware that is not at hand, from those that were measured on this host. They are marked as modelled.
#ifndef LEVADA_PLAN_MODEL_H
#define LEVADA_PLAN_MODEL_H

#include "engine/plan/problem.h"

// A firing takes the device's shortest, and its time on one core of `measured_gflops` scaled to the device's.
void model_accelerator(problem *given, size_t device, double measured_gflops, uint64_t actors);

// Scales the host's costs to the platform's host, if that states its speed.
void model_other_host(problem *given, double measured_gflops);

// Adds a team of all the problem's cores, by Amdahl's law from the largest team that was measured.
void model_more_cores(problem *given);

// The actors that declare their work (see graph.h).
size_t model_declarers(const levada_graph *graph);

// The peak of one of the host's cores, or a typical one if that was not measured.
double model_core_gflops(const problem *given);

// Fills the host's rows, for one core and for all, from the work that the actors declare.
void model_declared(problem *given);

// Over the whole job: an actor's firings, its time with the costs of `row`, and all the actors' time on one core.
double model_firings(const problem *given, size_t actor);
double model_actor_ns(const problem *given, const cost_row *row, size_t actor);
double model_serial_seconds(const problem *given);

#endif
