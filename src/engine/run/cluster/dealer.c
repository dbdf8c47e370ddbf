#include "engine/run/cluster/dealer.h"

#include "engine/base/error.h"
#include "engine/run/cluster/post.h"
#include "engine/run/job.h"
#include "engine/run/planner/stopwatch.h"
#include "engine/run/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  LONG_WAIT_NS = 20000000,
  SHORT_WAIT_NS = 500000,
  SLACK_NS = 3000000, // So much work is queued beyond what the legs hold, since a rank looks for letters only so often.
  MOST_SLACK = 32,
  MOST_WAITING = 1024,
  WAITING_BYTES = 16 << 20,
};

static size_t lowest(uint64_t nodes) { return (size_t)__builtin_ctzll(nodes); }

// How long until a node has finished its items. One that is overdue still has all but its first to do.
static double backlog_ns(const dealer *self, size_t node, uint64_t now) {
  if (!self->away[node]) return 0;
  return fmax(self->free_ns[node] - (double)now, (double)(self->away[node] - 1) * self->terms.leg_ns[node]);
}

// The node that would finish it first. An idle one takes it all the same, unless the job would then wait for that node.
static size_t choose_node(const dealer *self, const spread_leg *leg, uint64_t now) {
  const dealing *terms = &self->terms;
  double left_ns = terms->items > 0 ? (terms->items - (double)self->sent) * terms->route->period_ns : INFINITY;
  size_t best = lowest(leg->nodes);
  double best_ns = INFINITY;
  for (uint64_t nodes = leg->nodes; nodes && !leg->sliced; nodes &= nodes - 1) {
    size_t node = lowest(nodes);
    double end_ns = backlog_ns(self, node, now) + terms->leg_ns[node];
    if (!self->away[node] && end_ns <= left_ns) end_ns /= (double)self->window;
    if (end_ns >= best_ns) continue;
    best = node;
    best_ns = end_ns;
  }
  return best;
}

static void deal(dealer *self, levada_firing *firing) {
  const spread_route *route = self->terms.route;
  item_head head = {self->sent, clock_ns()};
  if (!self->sent) self->begin_ns = head.sent_ns;
  for (size_t l = 0; l < route->leg_count; l++) {
    size_t node = choose_node(self, &route->legs[l], head.sent_ns);
    head.route[l] = (uint8_t)node;
    self->free_ns[node] = (double)head.sent_ns + backlog_ns(self, node, head.sent_ns) + self->terms.leg_ns[node];
    self->away[node]++;
  }
  self->sent++;
  post_send_paced(head.route[0], envoy_take(&self->base, firing, self->terms.topic, &head), &self->terms.link);
}

static void trace_leg(dealer *self, trace *log, const item_head *head, size_t index) {
  const spread_leg *leg = &self->terms.route->legs[index];
  const levada_actor *const *actors = self->base.whole->actors + leg->first;
  size_t node = head->route[index];
  char name[2 * GRAPH_MAX_NAME + 8];
  if (!(self->traced >> node & 1)) {
    snprintf(name, sizeof name, "rank %zu", node);
    self->tracks[node] = trace_track(log, name);
    self->traced |= (uint64_t)1 << node;
  }
  snprintf(name, sizeof name, leg->count > 1 ? "%s to %s" : "%s", actors[0]->name, actors[leg->count - 1]->name);
  uint64_t offset_ns = (uint64_t)self->terms.clock_offsets_ns[node];
  trace_event(log, self->tracks[node], name, head->times_ns[index][0] - offset_ns, head->times_ns[index][1] - offset_ns,
              1);
}

static levada_status collect(dealer *self, letter *mail, const levada_firing *firing) {
  if (mail->head->kind == LETTER_FAILURE) return post_take_failure(mail, firing->error);
  const item_head *head = item_open(mail);
  trace *log = firing->actor->instance->worker->job->trace;
  self->latest_ns = clock_ns();
  self->latencies_ns[self->returned++ % DEALER_LATENCIES] = (double)(self->latest_ns - head->sent_ns);
  for (size_t l = 0; l < self->terms.route->leg_count; l++) {
    const spread_leg *leg = &self->terms.route->legs[l];
    size_t node = head->route[l];
    uint64_t ended_ns = head->times_ns[l][1] - (uint64_t)self->terms.clock_offsets_ns[node];
    self->free_ns[node] = (double)ended_ns + (double)--self->away[node] * self->terms.leg_ns[node];
    for (uint64_t nodes = leg->sliced ? leg->nodes : (uint64_t)1 << head->route[l]; nodes; nodes &= nodes - 1)
      self->taken[lowest(nodes)]++;
    if (log) trace_leg(self, log, head, l);
  }
  self->slots[head->number % self->slot_count] = mail;
  return LEVADA_OK;
}

static bool may_deal(const dealer *self) {
  if (self->terms.trial_ns && self->sent && clock_ns() - self->begin_ns > self->terms.trial_ns) return false;
  return self->sent - self->returned < self->window && self->sent - self->given < self->slot_count;
}

// The first call that moved nothing lets the worker's other actors have their turn, and the next one waits.
static levada_status gather(dealer *self, const levada_firing *firing) {
  post_filter filter = {letter_bit(LETTER_RESULT) | letter_bit(LETTER_FAILURE), POST_ANY, self->terms.topic};
  bool expects_input = may_deal(self) && !envoy_has_ended(&self->base, firing);
  uint64_t patience_ns = expects_input || self->terms.accompanied ? SHORT_WAIT_NS : LONG_WAIT_NS;
  if (!self->idle || (may_deal(self) && envoy_has_inputs(&self->base, firing))) patience_ns = 0;
  for (letter *mail = NULL; self->returned < self->sent; patience_ns = 0) {
    mail = post_receive(filter, patience_ns, self->terms.calm ? POST_CALM : POST_EAGER);
    if (!mail) break;
    TRY(collect(self, mail, firing));
  }
  if (post_halted_by() != POST_ANY)
    return levada_fail(firing->error, LEVADA_INTERRUPTED, "rank %zu was interrupted", post_halted_by());
  return post_status(firing->error);
}

static levada_outcome fire(levada_firing *firing) {
  dealer *self = firing->state;
  uint64_t before = self->sent + self->given;
  if (gather(self, firing) != LEVADA_OK) return LEVADA_ERROR;
  letter **next = &self->slots[self->given % self->slot_count];
  for (; *next && envoy_has_room(&self->base, firing); next = &self->slots[++self->given % self->slot_count]) {
    envoy_give(&self->base, firing, *next);
    letter_recycle(*next);
    *next = NULL;
  }
  while (may_deal(self) && envoy_has_inputs(&self->base, firing)) deal(self, firing);
  self->idle = self->sent + self->given == before && !*next;
  if (self->sent + self->given > before) return LEVADA_FIRED;
  if (*next) return LEVADA_BLOCKED;
  if (self->given < self->sent) return LEVADA_FIRED;
  return envoy_has_ended(&self->base, firing) || !may_deal(self) ? LEVADA_FINISHED : LEVADA_STARVED;
}

levada_status dealer_create(const chain *whole, const dealing *terms, dealer **out_dealer, levada_error *error) {
  dealer *self = *out_dealer = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a job");
  envoy_init(&self->base, whole, fire);
  self->terms = *terms;
  const spread_route *route = terms->route;
  double period_ns = fmax(route->period_ns, 1), held = 1;
  for (const spread_leg *leg = route->legs; leg < route->legs + route->leg_count; leg++)
    held += 2 * (leg->sliced ? 1 : __builtin_popcountll(leg->nodes));
  held = fmax(held, fmin(route->latency_ns / period_ns + 2, MOST_WAITING / 4.0));
  self->window = terms->one_at_a_time ? 1 : (size_t)(held + fmin(SLACK_NS / period_ns, MOST_SLACK));
  self->slot_count = size_max(2 * self->window, (size_t)fmin(WAITING_BYTES / (terms->output_bytes + 1), MOST_WAITING));
  self->slots = (letter **)calloc(self->slot_count, sizeof(letter *));
  return self->slots ? LEVADA_OK : fail_memory(error, "a job");
}

void dealer_destroy(dealer *self) {
  if (!self) return;
  for (size_t s = 0; self->slots && s < self->slot_count; s++) letter_recycle(self->slots[s]);
  free((void *)self->slots);
  free(self);
}

double dealer_latency_ns(const dealer *self) {
  double sorted[DEALER_LATENCIES];
  memcpy(sorted, self->latencies_ns, sizeof sorted);
  return median_of(sorted, size_min(self->returned, DEALER_LATENCIES));
}
