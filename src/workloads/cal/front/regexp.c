// A regular schedule as a state machine, by Glushkov's construction and then by subsets.
#include "workloads/cal/front/stages.h"

enum { MOST_TAGS = 128, MOST_STATES = 4096 };

// A bit for each tag that the expression writes.
typedef unsigned __int128 tag_set;

typedef struct automaton {
  cal_compiler *c;
  const char *tags[MOST_TAGS];
  tag_set follows[MOST_TAGS];
  size_t count;
} automaton;

typedef struct piece {
  tag_set first, last;
  bool may_be_empty;
} piece;

static void link_tags(automaton *whole, tag_set from, tag_set to) {
  for (size_t t = 0; t < whole->count; t++)
    if (from >> t & 1) whole->follows[t] |= to;
}

static piece build(automaton *whole, const cal_regexp *regexp) {
  if (regexp->form == CAL_ONE_TAG) {
    if (whole->count == MOST_TAGS) cal_fatal(whole->c, regexp->tag.place, "a schedule has over %d tags", MOST_TAGS);
    whole->tags[whole->count] = regexp->tag.name;
    tag_set own = (tag_set)1 << whole->count++;
    return (piece){own, own, false};
  }
  piece sum = build(whole, regexp->parts[0]);
  for (size_t i = 1; i < regexp->count; i++) {
    piece next = build(whole, regexp->parts[i]);
    if (regexp->form == CAL_EITHER) {
      sum = (piece){sum.first | next.first, sum.last | next.last, sum.may_be_empty || next.may_be_empty};
      continue;
    }
    link_tags(whole, sum.last, next.first);
    sum = (piece){sum.first | (sum.may_be_empty ? next.first : 0), next.last | (next.may_be_empty ? sum.last : 0),
                  sum.may_be_empty && next.may_be_empty};
  }
  if (regexp->form == CAL_ANY_NUMBER) link_tags(whole, sum.last, sum.first);
  sum.may_be_empty |= regexp->form == CAL_ANY_NUMBER || regexp->form == CAL_OPTIONAL;
  return sum;
}

// A state is the set of tags that may come next.
void cal_determinise(cal_compiler *c, cal_entity *actor) {
  automaton whole = {c};
  tag_set *sets = cal_allocate(c, MOST_STATES, sizeof *sets);
  sets[0] = build(&whole, actor->regexp).first;
  CAL_PUSH(c, actor->states, actor->state_count).name = "0";
  for (size_t s = 0; s < actor->state_count; s++)
    for (size_t a = 0; a < actor->action_count; a++) {
      tag_set next = 0;
      bool offered = false;
      for (size_t t = 0; t < whole.count; t++)
        if ((sets[s] >> t & 1) && cal_tag_covers(whole.tags[t], &actor->actions[a])) {
          offered = true;
          next |= whole.follows[t];
        }
      if (!offered) continue;
      size_t to = 0;
      while (to < actor->state_count && sets[to] != next) to++;
      if (to == MOST_STATES) cal_fatal(c, actor->place, "the schedule needs over %d states", MOST_STATES);
      if (to == actor->state_count) CAL_PUSH(c, actor->states, actor->state_count).name = cal_digits(c, (__int128)to);
      sets[to] = next;
      CAL_PUSH(c, actor->states[s].offers, actor->states[s].count) = (struct cal_offer){a, to};
    }
}
