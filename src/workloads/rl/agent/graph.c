// The training graph.
#include "engine/base/error.h"
#include "workloads/rl/agent/agent.h"

levada_status rl_graph_create(rl_agent *agent, rl_env_actor env, levada_graph **out_graph, levada_error *error) {
  TRY(levada_graph_create(MODE_COUNT, out_graph, error));
  levada_graph *graph = *out_graph;
  TRY(levada_graph_add(graph, "env", env.type, NULL, env.context, error));
  TRY(levada_graph_add(graph, "act", &rl_act_type, NULL, agent, error));
  TRY(levada_graph_add(graph, "store", &rl_store_type, NULL, agent, error));
  TRY(levada_graph_add(graph, "learn", &rl_learn_type, NULL, agent, error));
  TRY(levada_graph_connect(graph, "env.observations", "act.observations", error));
  TRY(levada_graph_connect(graph, "act.actions", "env.actions", error));
  TRY(levada_graph_connect(graph, "env.transitions", "store.transitions", error));
  TRY(levada_graph_connect(graph, "store.batches", "learn.batches", error));
  TRY(levada_graph_connect(graph, "learn.weights", "act.weights", error));
  TRY(levada_graph_prime(graph, "env.observations", NULL, 1, error));
  // With one token, a round is collected with the weights of the round before, exactly as in SB3.
  return levada_graph_prime(graph, "learn.weights", NULL, agent->config.lag + 1, error);
}
