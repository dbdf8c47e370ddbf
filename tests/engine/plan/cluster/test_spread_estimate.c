#include "engine/plan/cluster/clusters.h"

static spread estimated(size_t count, const spread_leg *legs) {
  spread choice = {.routes = {{.leg_count = count}}};
  for (size_t l = 0; l < count; l++) choice.routes[0].legs[l] = legs[l];
  assert_true(spread_estimate(&given, &choice));
  return choice;
}

static void test_a_chain_at_home_takes_its_actors_and_reading(void **state) {
  (void)state;
  make_cluster(2);
  add_chain(3, MS, 10)->home_ns = 2 * MS;
  cost_of(0, 0, 1)->whole_ns = 3 * MS;
  spread choice = estimated(0, NULL);
  assert_near(choice.seconds, 0.07, 1e-6);
  assert_near(choice.routes[0].period_ns, 7 * MS, 1e-6);
  assert_string_equal(choice.bottleneck, "a1");
  assert_string_equal(choice.limit, "node");
}

static void test_few_items_on_replicas_take_whole_rounds(void **state) {
  (void)state;
  const double rounds[][2] = {{1, 1}, {2, 1}, {3, 1}, {4, 2}, {6, 2}, {7, 3}, {3000, 1000}};
  for (size_t i = 0; i < COUNT_OF(rounds); i++) {
    make_cluster(3);
    add_chain(2, 5 * MS, rounds[i][0]);
    spread choice = estimated(1, &(spread_leg){0, 2, 7});
    assert_near(choice.seconds, 0.01 * rounds[i][1], 1e-6);
    assert_near(choice.routes[0].latency_ns, 10 * MS, 1e-6);
    assert_near(choice.routes[0].period_ns, 10 * MS / 3, 1e-6);
  }
}

static void test_rates_add_up_until_a_link_is_full(void **state) {
  (void)state;
  make_cluster(3);
  spread_chain *chain = add_chain(1, 10 * MS, 1e6);
  chain->output_bytes = 0;
  slow_down(2, 2);
  spread_leg all = {0, 1, 7};
  assert_near(estimated(1, &all).routes[0].period_ns, 4 * MS, 1e-6);
  chain->home_ns = MS; // Of each 4.4 ms node 0 has 3.4 left, for 0.34 items. The others do 0.44 and 0.22.
  assert_near(estimated(1, &all).routes[0].period_ns, 4.4 * MS, 1e-6);
  chain->home_ns = 0;
  given.nodes[0].link.bytes_per_ns = 0.025; // It sends one item while it runs four.
  spread choice = estimated(1, &all);
  assert_near(choice.routes[0].period_ns, 8 * MS, 1e-6);
  assert_string_equal(choice.limit, "link");
  assert_string_equal(choice.bottleneck, "the link of node 0");
}

static void test_slices_wait_for_the_slowest_and_for_each_exchange(void **state) {
  (void)state;
  make_cluster(2);
  spread_chain *chain = add_chain(3, 10 * MS, 5);
  offer_slices(&chain->actors[0], 0.1 * MB);
  offer_slices(&chain->actors[1], 0.1 * MB);
  *cost_of(0, 1, 1) = (spread_cost){14 * MS, 2 * MS};
  given.nodes[1].link = (platform_link){.latency_ns = 0.2 * MS, .bytes_per_ns = 1};
  double parts_ms = 2 * (0.2 + 0.5), halo_ms = 0.2 + 0.1, item_ms = parts_ms + 5 + halo_ms + 8 + 10;
  spread choice = estimated(1, &(spread_leg){0, 3, 3, true});
  assert_near(choice.routes[0].latency_ns, item_ms * MS, 1e-6);
  assert_near(choice.seconds, 5 * item_ms / 1e3, 1e-6);
}

static void test_what_does_not_fit_or_run_has_no_estimate(void **state) {
  (void)state;
  make_cluster(2);
  add_chain(2, MS, 1)->actors[1].held_bytes = 100 * MB;
  spread choice = {.routes = {{{{0, 1, 1}, {1, 1, 2}}, 2}}};
  given.nodes[1].memory_bytes = 101 * MB;
  assert_false(spread_estimate(&given, &choice));
  given.nodes[1].memory_bytes = 120 * MB;
  assert_true(spread_estimate(&given, &choice));
  cost_of(0, 1, 1)->whole_ns = INFINITY;
  assert_false(spread_estimate(&given, &choice));
}

static void test_chains_on_the_same_nodes_take_turns(void **state) {
  (void)state;
  make_cluster(2);
  add_chain(1, 2 * MS, 1000);
  add_chain(1, 6 * MS, 1000);
  spread choice = {.routes = {{{{0, 1, 3}}, 1}, {{{0, 1, 3}}, 1}}};
  assert_true(spread_estimate(&given, &choice));
  assert_near(choice.seconds, 4, 1e-6);
  assert_near(choice.routes[0].period_ns, 2 * MS, 1e-6);
  assert_near(choice.routes[1].period_ns, 4 * MS, 1e-6);
}

typedef struct clocks {
  double cores[SPREAD_MAX_NODES], sending[SPREAD_MAX_NODES], receiving[SPREAD_MAX_NODES];
} clocks;

// Each link is booked for its own time, and the message arrives at the pace of the worse.
static double send_message(clocks *free_ns, size_t from, size_t to, double bytes, double now_ns) {
  const platform_link *a = &given.nodes[from].link, *b = &given.nodes[to].link;
  double leaves_ns = fmax(now_ns, free_ns->sending[from]), enters_ns = fmax(leaves_ns, free_ns->receiving[to]);
  free_ns->sending[from] = leaves_ns + a->overhead_ns + bytes / a->bytes_per_ns;
  free_ns->receiving[to] = enters_ns + b->overhead_ns + bytes / b->bytes_per_ns;
  return fmax(a->latency_ns, b->latency_ns) +
         fmax(leaves_ns + bytes / a->bytes_per_ns, enters_ns + bytes / b->bytes_per_ns);
}

// Follows every item through legs that leave node 0 out, to whichever node would end it first.
static double simulated_seconds(const spread_leg *legs, size_t count) {
  const spread_chain *chain = given.chains;
  clocks free_ns = {0};
  double end_ns = 0;
  for (size_t item = 0; item < (size_t)chain->items; item++) {
    double now_ns = free_ns.cores[0] += chain->home_ns;
    size_t at = 0;
    for (const spread_leg *leg = legs; leg < legs + count; leg++) {
      clocks chosen = free_ns;
      size_t from = at;
      double soonest_ns = INFINITY;
      for (size_t node = 1; node < given.node_count; node++) {
        if (!(leg->nodes >> node & 1)) continue;
        clocks tried = free_ns;
        double ns =
            fmax(tried.cores[node], send_message(&tried, from, node, chain->actors[leg->first].input_bytes, now_ns));
        for (size_t a = leg->first; a < leg->first + leg->count; a++) ns += cost_of(0, node, a)->whole_ns;
        tried.cores[node] = ns;
        if (ns < soonest_ns) soonest_ns = ns, chosen = tried, at = node;
      }
      free_ns = chosen;
      now_ns = soonest_ns;
    }
    end_ns = fmax(end_ns, send_message(&free_ns, at, 0, 0, now_ns));
  }
  return end_ns / 1e9;
}

static void test_the_estimate_follows_a_simulation_of_each_item(void **state) {
  (void)state;
  const struct {
    spread_leg legs[3];
    size_t count;
  } shapes[] = {{{{0, 6, 14}}, 1}, {{{0, 2, 8}, {2, 3, 2}, {5, 1, 4}}, 3}, {{{0, 2, 2}, {2, 4, 28}}, 2}};
  const double items[] = {1, 3, 10, 500};
  for (uint64_t seed = 0; seed < 600; seed++) {
    make_random(3 * seed + 1, 5, 1, 6, items[seed % 4]);
    given.chains[0].output_bytes = 0;
    for (size_t n = 0; n < given.node_count; n++) given.nodes[n] = (spread_node){1e12, given.nodes[n].link};
    const spread_leg *legs = shapes[seed % 3].legs;
    size_t count = shapes[seed % 3].count;
    assert_near(estimated(count, legs).seconds, simulated_seconds(legs, count), 0.03);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_chain_at_home_takes_its_actors_and_reading),
      cmocka_unit_test(test_few_items_on_replicas_take_whole_rounds),
      cmocka_unit_test(test_rates_add_up_until_a_link_is_full),
      cmocka_unit_test(test_slices_wait_for_the_slowest_and_for_each_exchange),
      cmocka_unit_test(test_what_does_not_fit_or_run_has_no_estimate),
      cmocka_unit_test(test_chains_on_the_same_nodes_take_turns),
      cmocka_unit_test(test_the_estimate_follows_a_simulation_of_each_item),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
