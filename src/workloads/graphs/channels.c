// The chains of a graph file, such as "read -> mix.left".
#include "engine/base/error.h"
#include "workloads/graphs/outline.h"

#include <stdio.h>
#include <string.h>

static const char blanks[] = " \t\r\n";

// end = actor [ "." port ]
typedef struct chain_end {
  char words[256];
  const char *port; // Null if it names none.
  outline_actor *actor;
  spot at;
} chain_end;

static levada_status find_actor(const outline *self, chain_end *end, levada_error *error) {
  for (end->actor = self->actors; end->actor < self->actors + self->count; end->actor++)
    if (strcmp(end->actor->name, end->words) == 0) return LEVADA_OK;
  text_match match = {end->words};
  text choices = {0};
  for (size_t a = 0; a < self->count; a++) outline_offer(&match, &choices, self->actors[a].name);
  outline_refuse_unknown(self, end->at, "actor", &match, &choices, error);
  text_deinit(&choices);
  return LEVADA_INVALID;
}

static levada_status read_end(const outline *self, const literal *chain, const char *start, const char *stop,
                              chain_end *end, levada_error *error) {
  start += strspn(start, blanks);
  while (stop > start && strchr(blanks, stop[-1])) stop--;
  end->at = (spot){chain->line, chain->column + chain->quoted + (size_t)(start - chain->word)};
  if (stop <= start) {
    outline_refuse(self, end->at, error, "expected an actor on each side of '->'");
    return LEVADA_INVALID;
  }
  snprintf(end->words, sizeof end->words, "%.*s", (int)(stop - start), start);
  char *dot = strchr(end->words, '.');
  if (dot) *dot = '\0';
  end->port = dot ? dot + 1 : NULL;
  return find_actor(self, end, error);
}

// The port of this direction that is called `name`, or the only one if that is null.
static levada_status find_port(const outline *self, const chain_end *end, const char *name, levada_direction direction,
                               size_t *out_port, levada_error *error) {
  const levada_port *ports = end->actor->type->ports;
  const char *what = direction == LEVADA_INPUT ? "input" : "output";
  text_match match = {name ? name : ""};
  text choices = {0};
  size_t found = 0;
  for (size_t p = 0; p < outline_port_count(end->actor->type); p++) {
    if (ports[p].direction != direction) continue;
    outline_offer(&match, &choices, ports[p].name);
    if (name && strcmp(name, ports[p].name) != 0) continue;
    *out_port = p;
    found++;
  }
  if (!choices.length)
    outline_refuse(self, end->at, error, "'%s' has no %s", end->words, what);
  else if (!found)
    outline_refuse_unknown(self, end->at, what, &match, &choices, error);
  else if (found > 1)
    outline_refuse(self, end->at, error, "'%s' has the %ss %s: name one at the %s of a chain, as in %s.%s", end->words,
                   what, choices.data, direction == LEVADA_INPUT ? "end" : "start", end->words, ports[*out_port].name);
  text_deinit(&choices);
  return found == 1 ? LEVADA_OK : LEVADA_INVALID;
}

// chain = end "->" end { "->" end }. A port is an output at the start of a chain, and an input anywhere else.
static levada_status read_chain(outline *self, const literal *chain, levada_error *error) {
  const char *arrow = strstr(chain->word, "->");
  if (!arrow) return outline_refuse(self, spot_of(chain), error, "expected a chain, such as 'read -> scale -> write'");
  chain_end end;
  TRY(read_end(self, chain, chain->word, arrow, &end, error));
  for (const char *output = end.port; arrow; output = NULL) {
    outline_source source = {end.actor};
    TRY(find_port(self, &end, output, LEVADA_OUTPUT, &source.port, error));
    const char *start = arrow + 2;
    arrow = strstr(start, "->");
    TRY(read_end(self, chain, start, arrow ? arrow : start + strlen(start), &end, error));
    size_t input = 0;
    TRY(find_port(self, &end, end.port, LEVADA_INPUT, &input, error));
    outline_source *slot = &end.actor->sources[input];
    if (slot->actor)
      return outline_refuse(self, end.at, error, "'%s.%s' already reads '%s', on line %zu: an input has one source",
                            end.words, end.actor->type->ports[input].name, slot->actor->name, slot->at.line);
    source.at = end.at;
    *slot = source;
  }
  return LEVADA_OK;
}

levada_status outline_read_channels(outline *self, const literal *list, levada_error *error) {
  if (!list) return LEVADA_OK;
  if (list->kind != LITERAL_LIST)
    return outline_refuse(self, spot_of(list), error, "expected the channels as a list, such as [read -> write]");
  for (const literal *chain = list->first; chain; chain = chain->next) TRY(read_chain(self, chain, error));
  return LEVADA_OK;
}
