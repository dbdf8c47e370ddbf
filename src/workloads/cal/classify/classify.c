// Finds an actor's cycle and its memory by firing a shadow of it.
#include "workloads/cal/classify/cadence.h"

#include "engine/base/sizes.h"
#include "workloads/cal/classify/shadow.h"

#include <string.h>
#include <xxhash.h>

enum { MOST_FIRINGS = 4096, MOST_MEMORY = 1024, MOST_TAPS = 512, MOST_UNROLLED_WORK = 20000, MOST_PORTS = 24 };

typedef struct trial {
  shadow shadow;
  cal_cadence *found;
  double *work; // Of each action.
  const cal_action **rivals;
  size_t state;
} trial;

static bool object(trial *t, cal_place place, const char *obstacle) {
  if (!t->shadow.obstacle) t->shadow.place = place;
  if (!t->shadow.obstacle) t->shadow.obstacle = obstacle;
  return false;
}

static size_t rate_at(const cal_action *action, size_t port) {
  for (size_t i = 0; i < action->pattern_count; i++)
    if (action->patterns[i].port == port) return action->patterns[i].rate;
  return 0;
}

// Whether `one` lacks tokens whenever `other` does.
static bool needs_as_much(const cal_action *one, const cal_action *other) {
  for (size_t i = 0; i < other->input_count; i++)
    if (rate_at(one, other->patterns[i].port) < other->patterns[i].rate) return false;
  return true;
}

// Fills `rivals` with the actions that tokens may choose between. 0 after an obstacle.
static size_t find_rivals(trial *t, size_t *out_next) {
  const cal_entity *actor = t->shadow.actor;
  const cal_state *state = &actor->states[t->state];
  size_t count = 0;
  bool settled = false;
  for (const struct cal_offer *offer = state->offers; offer < state->offers + state->count; offer++) {
    const cal_action *action = &actor->actions[offer->action], *first = count ? t->rivals[0] : action;
    shade guard = shadow_guard(&t->shadow, action);
    if (guard.known && !guard.number) continue;
    if (count && t->rivals[count - 1]->room_is_guard)
      return object(t, action->place, "its choice of action depends on the room in its channels");
    if (!needs_as_much(action, first))
      return object(t, action->place, "its choice of action depends on which tokens arrive first");
    if (settled) continue;
    if (guard.stale)
      return object(t, action->guards[0]->place, "this guard depends on state that earlier tokens decide");
    if (!needs_as_much(first, action)) return object(t, action->place, "its data decides how many tokens it takes");
    if (count && offer->next != *out_next)
      return object(t, action->place, "its data decides the next state of its schedule");
    *out_next = offer->next;
    t->rivals[count++] = action;
    settled = guard.known;
  }
  return count ? count : object(t, actor->place, "it stops firing after a fixed number of firings");
}

// With `counts`, the firing is added to the cadence.
static bool step(trial *t, bool counts) {
  const cal_entity *actor = t->shadow.actor;
  size_t next = 0, count = find_rivals(t, &next);
  if (!count) return false;
  if (t->shadow.state_count) shadow_fire(&t->shadow, t->rivals, count);
  t->state = next;
  uint32_t used = 0;
  for (size_t p = 0; p < actor->port_count; p++) {
    size_t most = 0;
    for (size_t r = 0; r < count; r++) most = size_max(most, rate_at(t->rivals[r], p));
    for (size_t r = 0; counts && r < count; r++) t->found->varies |= rate_at(t->rivals[r], p) != most;
    t->shadow.positions[p] += most;
    if (counts) t->found->tokens[p] += most;
    used |= (uint32_t)(most > 0) << p;
  }
  if (counts && !t->found->work) t->found->first_ports = used;
  if (counts) t->found->last_ports = used;
  for (size_t r = 0; counts && r < count; r++) t->found->work += t->work[t->rivals[r] - actor->actions] / (double)count;
  return shadow_goes_on(&t->shadow, 1 + t->shadow.state_count / 4);
}

static cal_variable *owner_of(shadow *self, size_t cell, shade_place *out_place) {
  for (size_t i = 0;; i++) {
    cal_variable *member = self->actor->variables[i];
    if (member->role != CAL_STATE || cal_is_settled(member)) continue;
    *out_place = shadow_place_of(self, member);
    if (cell - out_place->at < out_place->span) return member;
  }
}

// A variable that takes a value from tokens no longer counts as part of the cycle. True if there is a new one.
static bool find_data(shadow *self) {
  bool found = false;
  for (size_t cell = 0; cell < self->state_count; cell++) {
    if (self->cells[cell].known || (self->marks[cell] & SHADE_DATA)) continue;
    shade_place place;
    owner_of(self, cell, &place);
    memset(self->marks + place.at, SHADE_DATA, place.span);
    found = true;
  }
  return found;
}

static uint64_t control_of(const trial *t) {
  uint64_t hash = XXH3_64bits(&t->state, sizeof t->state);
  for (const shade *cell = t->shadow.cells; cell < t->shadow.cells + t->shadow.state_count; cell++)
    if (cell->known) hash = XXH3_64bits_withSeed(&cell->number, sizeof cell->number, hash);
  return hash;
}

static bool refuse_period(trial *t) {
  shadow *self = &t->shadow;
  shade_place place;
  for (size_t cell = 0; cell < self->state_count; cell++)
    if ((self->marks[cell] & (SHADE_DATA | SHADE_WRITTEN)) == SHADE_WRITTEN) {
      const cal_variable *counter = owner_of(self, cell, &place);
      return object(t, counter->place,
                    cal_format(self->c, "its state, such as '%s', does not repeat within %d firings", counter->name,
                               MOST_FIRINGS));
    }
  return object(t, self->actor->place, "its schedule is too long");
}

// Leaves the shadow at the start of a cycle.
static bool find_cycle(trial *t) {
  enum { SLOTS = 2 * MOST_FIRINGS };
  struct visit {
    uint64_t control;
    size_t firings; // One more than they were.
  } *visits =
      cal_allocate(t->shadow.c, t->shadow.state_count ? SLOTS : 2 * t->shadow.actor->state_count + 2, sizeof *visits);
  size_t slots = t->shadow.state_count ? SLOTS : 2 * t->shadow.actor->state_count + 2;
  shadow_reset(&t->shadow);
  for (size_t firings = 0; firings <= MOST_FIRINGS; firings++) {
    while (find_data(&t->shadow) && shadow_goes_on(&t->shadow, slots / 16)) {
      memset(visits, 0, slots * sizeof *visits);
      t->state = firings = 0;
      shadow_reset(&t->shadow);
    }
    uint64_t control = control_of(t);
    size_t at = control % slots;
    while (visits[at].firings && visits[at].control != control) at = (at + 1) % slots;
    if (visits[at].firings) {
      t->found->prologue = visits[at].firings - 1;
      t->found->period = firings - t->found->prologue;
      return true;
    }
    visits[at] = (struct visit){control, firings + 1};
    for (size_t cell = 0; firings == MOST_FIRINGS - 1 && cell < t->shadow.state_count; cell++)
      t->shadow.marks[cell] &= SHADE_DATA;
    if (!step(t, false)) return false;
  }
  return refuse_period(t);
}

static bool cycle(trial *t, bool counts) {
  for (size_t firing = 0; firing < t->found->period; firing++)
    if (!step(t, counts)) return false;
  return true;
}

static bool find_memory(trial *t) {
  shadow *self = &t->shadow;
  for (size_t cell = 0; cell < self->state_count; cell++) self->marks[cell] &= SHADE_DATA;
  if (!cycle(t, true)) return false;
  uint8_t *marks = memcpy(cal_allocate(self->c, self->state_count, 1), self->marks, self->state_count);
  for (size_t cell = 0; cell < self->state_count; cell++)
    if (marks[cell] & SHADE_DATA) self->cells[cell] = shade_unknown(marks[cell] & SHADE_WRITTEN);
  for (uint64_t before = 0;; t->found->memory++) {
    size_t first = SIZE_MAX;
    uint64_t stale = 0;
    for (size_t cell = self->state_count; cell--;)
      if (self->cells[cell].stale && (marks[cell] & SHADE_LIVE))
        stale = XXH3_64bits_withSeed(&cell, sizeof cell, stale), first = cell;
    if (first == SIZE_MAX) break;
    if (stale == before || t->found->memory == MOST_MEMORY) {
      shade_place place;
      const cal_variable *carried = owner_of(self, first, &place);
      return object(t, carried->place,
                    cal_format(self->c,
                               "'%s' carries a value from firing to firing, and is not a window of recent tokens",
                               carried->name));
    }
    before = stale;
    if (!cycle(t, false)) return false;
  }
  memcpy(self->marks, marks, self->state_count);
  return true;
}

static void find_taps(trial *t) {
  shadow *self = &t->shadow;
  cal_cadence *found = t->found;
  if (found->period != 1 || !found->memory || found->work > MOST_UNROLLED_WORK) return;
  cal_tap *taps = NULL;
  size_t count = 0;
  for (size_t cell = 0; cell < self->state_count; cell++) {
    shade value = self->cells[cell];
    bool moves = (self->marks[cell] & SHADE_DATA) && (self->marks[cell] & SHADE_WRITTEN);
    if (!(self->marks[cell] & SHADE_LIVE) && (self->marks[cell] & SHADE_DATA)) continue;
    if (count == MOST_TAPS || (moves && !value.port)) return;
    shade_place place;
    cal_variable *owner = owner_of(self, cell, &place);
    size_t port = moves ? value.port - 1U : 0;
    CAL_PUSH(self->c, taps, count) =
        (cal_tap){owner, cell - place.at, port, moves ? self->positions[port] - (size_t)value.number : 0};
  }
  found->taps = taps;
  found->tap_count = count;
}

// A compiler vectorises a sum of integers along the window, but a sum of floats only across unrolled firings.
static void find_views(trial *t) {
  shadow *self = &t->shadow;
  for (const cal_tap *tap = t->found->taps; tap && tap < t->found->taps + t->found->tap_count; tap++)
    if (tap->back && tap->variable->type->container < CAL_F32) self->viewed_port = tap->port + 1;
  self->unviewed = 0;
  if (self->viewed_port && cycle(t, false) && !self->unviewed) t->found->viewed_port = self->viewed_port;
}

static bool moves_tokens(trial *t) {
  const cal_entity *actor = t->shadow.actor;
  size_t taken = 0, sent = 0;
  for (size_t p = 0; p < actor->port_count; p++) *(p < actor->input_count ? &taken : &sent) += t->found->tokens[p];
  if (!taken || !sent) return object(t, actor->place, taken ? "it sends no tokens" : "it takes no tokens");
  return taken + sent <= CAL_MOST_MOVED || object(t, actor->place, "one cycle moves too many tokens for a thread");
}

const cal_cadence *cal_classify(cal_compiler *c, cal_entity *actor) {
  if (actor->cadence) return actor->cadence;
  cal_cadence *found = actor->cadence = CAL_NEW(c, cal_cadence);
  *found = (cal_cadence){.place = actor->place, .tokens = cal_allocate(c, actor->port_count, sizeof(size_t))};
  trial t = {.found = found,
             cal_allocate(c, actor->action_count, sizeof(double)),
             cal_allocate(c, actor->action_count, sizeof(cal_action *))};
  cal_survey(c, actor, found, t.work);
  if (!found->obstacle && !actor->input_count) found->obstacle = "it has no input";
  if (!found->obstacle && actor->port_count > MOST_PORTS)
    found->obstacle = cal_format(c, "it has over %d ports", MOST_PORTS);
  if (found->obstacle) return found;
  shadow_init(&t.shadow, c, actor);
  int64_t steps = t.shadow.steps;
  if (find_cycle(&t) && find_memory(&t) && moves_tokens(&t)) find_taps(&t);
  find_views(&t);
  found->obstacle = t.shadow.obstacle;
  if (found->obstacle) found->place = t.shadow.place;
  if (found->obstacle) c->wasted_steps += steps - t.shadow.steps;
  return found;
}

const char *cal_cadence_name(const cal_cadence *cadence) {
  return cadence->varies ? "varying" : cadence->period > 1 ? "cycle" : cadence->memory ? "window" : "stateless";
}

const char *cal_cadence_explain(cal_compiler *c, const cal_cadence *cadence) {
  const char *step = cadence->period > 1 ? "cycle" : "firing";
  const char *words = cadence->memory ? cal_format(c, "its state is a window of the last %zu %s%s", cadence->memory,
                                                   step, cadence->memory > 1 ? "s" : "")
                                      : cal_format(c, "no state passes from one %s to the next", step);
  if (cadence->period > 1) words = cal_format(c, "it fires in a fixed cycle of %zu, and %s", cadence->period, words);
  if (cadence->prologue)
    words =
        cal_format(c, "after its first %zu firing%s, %s", cadence->prologue, cadence->prologue > 1 ? "s" : "", words);
  return cadence->varies ? cal_format(c, "%s; guards decide how much it sends, so its output is compacted", words)
                         : words;
}
