// A network in which nothing can fire has either run out of input, or is deadlocked.
#include "workloads/cal/run/node.h"

#include "engine/base/error.h"
#include "engine/run/job.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NAMED = 6 };

static const cal_entity *actor_of(const cal_program *program, size_t instance) {
  return program->network->instances[instance].actor;
}

static bool is_full(const cal_node *node, size_t port) {
  return node->outcome == LEVADA_BLOCKED && port >= node->input_count &&
         node->sockets[port].end.port == node->full_port;
}

// Whether an action that it offers has too few tokens there.
static bool lacks(const cal_node *node, size_t port) {
  const cal_socket *socket = &node->sockets[port];
  if (node->outcome != LEVADA_STARVED) return false;
  if (node->group) return node->lacks >> port & 1;
  const cal_entity *actor = actor_of(node->program, node->instance);
  const cal_state *state = &actor->states[node->state];
  for (size_t o = 0; o < state->count; o++) {
    const cal_action *action = &actor->actions[state->offers[o].action];
    for (size_t i = 0; i < action->input_count; i++)
      if (action->patterns[i].port == socket->end.port && action->patterns[i].rate > socket->left) return true;
  }
  return false;
}

static bool holds_tokens(const cal_node *node) {
  for (size_t p = 0; p < node->input_count; p++)
    if (node->sockets[p].left) return true;
  return false;
}

// Whether it fills the channel at that input of `reader`.
static bool waits_for_room(const cal_node *reader, size_t port) {
  const cal_socket *socket = &reader->sockets[port];
  return socket->writer && socket->left && reader->outcome != LEVADA_FINISHED &&
         is_full(socket->writer, socket->writer_port);
}

// Marks the nodes whose waiting goes back to the end of some input, or to a reader outside the network.
static void find_excused(const cal_program *program, bool *excused) {
  for (bool more = true; more;) {
    more = false;
    for (const cal_node *node = program->nodes; node < program->nodes + program->node_count; node++) {
      bool *own = &excused[node - program->nodes], before = *own;
      *own |= node->outcome == LEVADA_FINISHED || (!node->input_count && node->outcome == LEVADA_STARVED);
      for (size_t p = 0; p < node->input_count; p++) {
        const cal_socket *socket = &node->sockets[p];
        bool *writer = socket->writer ? &excused[socket->writer - program->nodes] : NULL;
        *own |= lacks(node, p) && (socket->ended || !writer || *writer);
        if (!*own || !writer || *writer || !waits_for_room(node, p)) continue;
        *writer = more = true;
      }
      more |= *own != before;
    }
  }
}

// Marks the nodes that lack tokens from a loop of nodes that all do.
static void find_starving_loops(const cal_program *program, const bool *excused, bool *starving) {
  for (size_t n = 0; n < program->node_count; n++) starving[n] = !excused[n];
  for (bool more = true; more;) {
    more = false;
    for (size_t n = 0; n < program->node_count; n++) {
      const cal_node *node = &program->nodes[n];
      bool stays = false;
      for (size_t p = 0; starving[n] && p < node->input_count; p++)
        stays |= node->sockets[p].writer && lacks(node, p) && starving[node->sockets[p].writer - program->nodes];
      more |= starving[n] != stays;
      starving[n] = stays;
    }
  }
}

static void name_end(const cal_program *program, cal_end end, text *out) {
  text_append(out, "%s.%s", program->names[end.instance], actor_of(program, end.instance)->ports[end.port].name);
}

static void explain_full(const cal_program *program, const cal_node *node, size_t port, text *out) {
  const cal_socket *fullest = NULL;
  for (const cal_node *reader = program->nodes; reader < program->nodes + program->node_count; reader++)
    for (const cal_socket *socket = reader->sockets; socket < reader->sockets + reader->input_count; socket++)
      if (socket->writer == node && socket->writer_port == port && (!fullest || socket->left > fullest->left))
        fullest = socket;
  text_append(out, "\n  '%s' is blocked: the channel ", program->names[node->instance]);
  name_end(program, node->sockets[port].end, out);
  if (fullest) text_append(out, " -> ");
  if (fullest) name_end(program, fullest->end, out);
  text_append(out, " is full");
  if (fullest) text_append(out, ", with %zu tokens", fullest->left);
}

static void explain_starved(const cal_program *program, const cal_node *node, text *out) {
  const cal_entity *actor = actor_of(program, node->instance);
  size_t count = 0,
         named = node->group && !node->lacks ? node->group->members[node->stuck_member].instance : node->instance;
  text_append(out, "\n  '%s'", program->names[named]);
  if (!node->group && actor->start) text_append(out, ", in state '%s',", actor->states[node->state].name);
  for (size_t p = 0; p < node->input_count; p++) {
    if (!lacks(node, p)) continue;
    text_append(out, count++ ? " or " : " waits for tokens at ");
    name_end(program, node->sockets[p].end, out);
  }
  if (!count) text_append(out, " has no action that takes its next tokens");
}

// The blocked actors come first, and then those that hold tokens back.
static levada_status refuse(const cal_program *program, const bool *excused, const bool *starving,
                            levada_error *error) {
  text lines = {0};
  for (int round = 0; round < 3; round++)
    for (size_t n = 0, named = 0; n < program->node_count && named < MOST_NAMED; n++) {
      const cal_node *node = &program->nodes[n];
      size_t before = lines.length;
      for (size_t p = 0; round == 0 && !excused[n] && p < node->port_count; p++)
        if (is_full(node, p)) explain_full(program, node, p, &lines);
      bool holds = !excused[n] && node->outcome == LEVADA_STARVED && holds_tokens(node);
      if (round == 1 ? holds : round == 2 && !holds && starving[n]) explain_starved(program, node, &lines);
      named += lines.length > before;
    }
  levada_fail(error, LEVADA_STALLED, "the network is deadlocked:%s", lines.data ? lines.data : "");
  text_deinit(&lines);
  return LEVADA_STALLED;
}

static levada_status check_deadlock(const cal_program *program, levada_error *error) {
  bool *excused = calloc(2, program->node_count), *starving = excused + program->node_count, stuck = false;
  if (!excused) return fail_memory(error, "a network");
  find_excused(program, excused);
  find_starving_loops(program, excused, starving);
  for (size_t n = 0; n < program->node_count; n++)
    stuck |= (!excused[n] && program->nodes[n].outcome == LEVADA_BLOCKED) ||
             (starving[n] && holds_tokens(&program->nodes[n]));
  levada_status status = stuck ? refuse(program, excused, starving, error) : LEVADA_OK;
  free(excused);
  return status;
}

// A guard that calls a native may have changed its mind, so those get another look for as long as tokens move.
levada_status cal_settle(void *context, bool *out_again, levada_error *error) {
  cal_program *program = context;
  uint64_t moved = 0;
  bool polls = false;
  for (const cal_node *node = program->nodes; node < program->nodes + program->node_count; node++) {
    for (size_t p = 0; node->outcome == LEVADA_BLOCKED && p < node->input_count; p++)
      node->sockets[p].left = job_actor_waiting(node->actor, p);
    moved += node->moved;
    polls |= program->berths[node->instance].cadence->polls;
  }
  *out_again = !program->closed;
  if (!atomic_load(&program->over)) {
    bool fresh = polls && moved != program->moved;
    program->moved = moved;
    if (fresh) return LEVADA_OK;
    TRY(check_deadlock(program, error));
  }
  atomic_store(&program->over, true);
  program->closed = true;
  return LEVADA_OK;
}

void cal_warn_of_leftovers(cal_program *program) {
  text list = {0};
  size_t count = 0;
  for (const cal_node *node = program->nodes; !program->quit && node < program->nodes + program->node_count; node++)
    for (const cal_socket *socket = node->sockets; socket < node->sockets + node->input_count; socket++) {
      if (!socket->left || count++ >= MOST_NAMED / 2) continue;
      text_append(&list, "%s%zu at ", count > 1 ? ", " : "", socket->left);
      name_end(program, socket->end, &list);
    }
  if (count > MOST_NAMED / 2) text_append(&list, ", and some at %zu more ports", count - MOST_NAMED / 2);
  if (list.data) flow_add_warning(program->flow, "the network ended with tokens unread: %s", list.data);
  text_deinit(&list);
}
