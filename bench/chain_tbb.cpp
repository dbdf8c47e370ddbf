// The chain of chain.c in oneTBB's flow graph. Several configurations are timed, and the best is reported. On
// several threads its nodes let tokens overtake each other, so the check ignores their order.
//
//   chain_tbb [TOKENS]
//
// `ns_per_token` is the best with serial nodes, which may hold state, as an actor may. `inlined_ns_per_token` has
// unlimited lightweight nodes fed by one thread: they have no queues, and the chain becomes nested calls.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>

namespace flow = oneapi::tbb::flow;

constexpr int links = 10;

static uint32_t transform(uint32_t token) { return token * 3 + 1; }

static uint32_t expected_hash(size_t tokens) {
  uint32_t hash = 0;
  for (size_t i = 0; i < tokens; i++) {
    auto token = static_cast<uint32_t>(i);
    for (int link = 0; link < links; link++) token = transform(token);
    hash += token ^ token >> 7;
  }
  return hash;
}

// Nanoseconds a token. The bodies must be noexcept, or the lightweight policy is ignored.
template <typename Policy> static double measure(size_t tokens, int threads, size_t concurrency) {
  oneapi::tbb::global_control limit(oneapi::tbb::global_control::max_allowed_parallelism, threads);
  flow::graph graph;
  uint32_t hash = 0;
  std::deque<flow::function_node<uint32_t, uint32_t, Policy>> nodes;
  for (int link = 0; link < links; link++) {
    nodes.emplace_back(graph, concurrency, [](uint32_t token) noexcept { return transform(token); });
    if (link) flow::make_edge(nodes[link - 1], nodes[link]);
  }
  flow::function_node<uint32_t, flow::continue_msg, Policy> sink(graph, concurrency, [&](uint32_t token) noexcept {
    hash += token ^ token >> 7;
    return flow::continue_msg();
  });
  flow::make_edge(nodes.back(), sink);
  auto begin = std::chrono::steady_clock::now();
  for (size_t i = 0; i < tokens; i++) nodes.front().try_put(static_cast<uint32_t>(i));
  graph.wait_for_all();
  std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - begin;
  if (hash != expected_hash(tokens)) {
    std::fputs("chain_tbb: the sink got the wrong tokens\n", stderr);
    std::exit(1);
  }
  return time.count() / static_cast<double>(tokens);
}

int main(int argc, char **argv) {
  size_t tokens = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 300000;
  if (!tokens) {
    std::fputs("usage: chain_tbb [TOKENS]\n", stderr);
    return 1;
  }
  int cores = oneapi::tbb::info::default_concurrency();
  double queueing =
      std::min(measure<flow::queueing>(tokens, 1, flow::serial), measure<flow::queueing>(tokens, cores, flow::serial));
  double lightweight = std::min(measure<flow::lightweight>(tokens, 1, flow::serial),
                                measure<flow::lightweight>(tokens, cores, flow::serial));
  double inlined = measure<flow::lightweight>(tokens, 1, flow::unlimited);
  std::printf("{\"tokens\": %zu, \"threads\": %d, \"ns_per_token\": %.3f, \"queueing_ns_per_token\": %.3f, "
              "\"lightweight_ns_per_token\": %.3f, \"inlined_ns_per_token\": %.3f}\n",
              tokens, cores, std::min(queueing, lightweight), queueing, lightweight, inlined);
  return 0;
}
