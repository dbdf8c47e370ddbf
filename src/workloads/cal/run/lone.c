// An instance that runs alone, on the CPU.
#include "workloads/cal/run/node.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/cal/run/rut.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_STACK_BYTES = 64 << 20 };

typedef struct lone {
  cal_host host;
  cal_node *node;
  const cal_entity *actor;
  void *state;
  cal_span *spans;   // By the actor's own ports,
  cal_span **shown;  // and by the node's.
  cal_span *initial; // What `initialize` has sent, until the first call.
  cal_caller caller;
  cal_sequel sequel;
  cal_rut rut;
  bool started;
  bool reached_out; // In this call, to a native or to print.
  bool sees_room;   // It may fire on while an output is full, and must then be woken by room.
  levada_error *error;
  jmp_buf escape;
} lone;

static void follow(lone *self, cal_sequel sequel) {
  self->reached_out = true;
  if (sequel == CAL_GO_ON) return;
  self->sequel = sequel;
  _longjmp(self->escape, 1);
}

static void on_fault(cal_host *host, int site, long long value, long long length) {
  lone *self = (lone *)host;
  cal_node_fault(self->node, site, value, length, self->error);
  follow(self, CAL_FAIL);
}

static void on_native(cal_host *host, int index, cal_thunk *thunk, cal_operand *operands) {
  lone *self = (lone *)host;
  const cal_program *program = self->node->program;
  cal_sequel sequel =
      cal_world_call(program->world, self->node->natives[index], &self->caller, thunk, operands, self->error);
  if (sequel == CAL_FAIL && self->started) // The engine names an actor that it fails to create.
    levada_fail(self->error, self->error->status, "actor '%s': %s", program->names[self->node->instance],
                self->error->message);
  follow(self, sequel);
}

static void on_print(cal_host *host, int container, cal_operand piece) {
  lone *self = (lone *)host;
  text digits = {0};
  if (container <= CAL_U64) text_append(&digits, container == CAL_U64 ? "%llu" : "%lld", (long long)piece.integer);
  if (container == CAL_F32 || container == CAL_F64) text_append(&digits, "%f", piece.real);
  const char *words = container == CAL_TEXT ? piece.string : digits.data;
  cal_sequel sequel = cal_world_print(self->node->program->world, &self->caller, words ? words : "", self->error);
  text_deinit(&digits);
  follow(self, sequel);
}

// Leaves a quarter of this thread's stack to what the deepest call needs.
static const char *stack_floor(void) {
  static _Thread_local const char *floor;
  pthread_attr_t attributes;
  if (floor || pthread_getattr_np(pthread_self(), &attributes) != 0) return floor;
  void *bottom = NULL;
  size_t size_bytes = 0;
  pthread_attr_getstack(&attributes, &bottom, &size_bytes);
  pthread_attr_destroy(&attributes);
  return floor = (const char *)bottom + size_bytes - size_min(size_bytes, MOST_STACK_BYTES) / 4 * 3;
}

// Gives what `run` answers. Without `runs`, it starts the actor.
static int enter(lone *self, bool runs, levada_error *error) {
  self->error = error;
  self->host.floor = stack_floor();
  if (_setjmp(self->escape)) {
    cal_program *program = self->node->program;
    if (self->sequel == CAL_END && !atomic_exchange(&program->over, true)) program->quit = true;
    return CAL_FINAL;
  }
  if (!runs) self->node->entry->start(&self->host, self->state, self->initial);
  int answer = runs ? self->node->entry->run(&self->host, self->state, self->spans) : CAL_BUSY;
  if (self->caller.written_bytes) follow(self, cal_world_pause(self->node->program->world, &self->caller, self->error));
  return answer;
}

static void free_initial(lone *self) {
  for (size_t p = 0; self->initial && p <= self->actor->port_count; p++) free(self->initial[p].data);
  free(self->initial);
  self->initial = NULL;
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  cal_node *node = cal_node_of(actor);
  lone *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "an actor");
  self->host = (cal_host){(const volatile char *)&node->program->flow->stop, NULL, on_fault, on_native, on_print};
  self->node = node;
  self->actor = node->program->network->instances[node->instance].actor;
  self->caller.reads = node->input_count > 0;
  for (size_t a = 0; a < self->actor->action_count; a++) self->sees_room |= self->actor->actions[a].room_is_guard;
  TRY(cal_node_open(actor, error));
  self->state = calloc(1, node->entry->state_bytes);
  if (!self->state)
    return levada_fail(error, LEVADA_NO_MEMORY, "no room for its state of %zu MiB", node->entry->state_bytes >> 20);
  self->spans = calloc(self->actor->port_count + 1, sizeof *self->spans);
  self->initial = calloc(self->actor->port_count + 1, sizeof *self->initial);
  self->shown = calloc(node->port_count, sizeof(cal_span *));
  if (!self->spans || !self->initial || !self->shown) return fail_memory(error, "an actor");
  for (size_t p = 0; p < node->port_count; p++) {
    size_t own = node->sockets[p].end.port, tokens = node->ports[p].rate.tokens;
    self->shown[p] = &self->spans[own];
    if (p < node->input_count) continue;
    self->initial[own] = (cal_span){malloc(tokens * sizeof(double)), tokens};
    if (!self->initial[own].data) return fail_memory(error, "its first tokens");
  }
  levada_error cause = {0};
  enter(self, false, &cause);
  self->started = true;
  return self->sequel == CAL_FAIL ? levada_fail(error, cause.status, "%s", cause.message) : LEVADA_OK;
}

static void destroy(void *state) {
  lone *self = state;
  if (!self) return;
  cal_node_close(self->node);
  text_deinit(&self->caller.line);
  cal_rut_deinit(&self->rut);
  free_initial(self);
  free(self->shown);
  free(self->spans);
  free(self->state);
  free(self);
}

// The channels are empty, and were sized for these tokens.
static levada_outcome send_initial(lone *self, levada_firing *firing) {
  const cal_node *node = self->node;
  for (size_t p = node->input_count; p < node->port_count; p++) {
    size_t own = node->sockets[p].end.port;
    size_t count = firing->ports[p].moved = self->initial[own].moved;
    if (count)
      memcpy(firing->ports[p].data, self->initial[own].data,
             count * cal_bytes(self->actor->ports[own].type->container));
  }
  free_initial(self);
  return self->sequel == CAL_GO_ON ? LEVADA_FIRED : LEVADA_FINISHED;
}

static levada_outcome fire(levada_firing *firing) {
  lone *self = firing->state;
  cal_node *node = self->node;
  if (atomic_load_explicit(&node->program->over, memory_order_relaxed)) return LEVADA_FINISHED;
  if (self->initial) return cal_node_note(node, firing, send_initial(self, firing));
  if (cal_rut_holds(&self->rut, firing->ports, node->port_count))
    return cal_node_note(node, firing, node->input_count ? LEVADA_STARVED : LEVADA_FINISHED);
  self->reached_out = false;
  for (size_t p = 0; p < node->port_count; p++)
    *self->shown[p] = (cal_span){firing->ports[p].data, firing->ports[p].count};
  int answer = enter(self, true, firing->error);
  if (self->sequel == CAL_FAIL) return LEVADA_ERROR;
  for (size_t p = 0; p < node->port_count; p++) firing->ports[p].moved = self->shown[p]->moved;
  cal_rut_note(&self->rut, firing->ports, node->port_count,
               answer == CAL_BUSY && !self->reached_out && !self->sees_room, self->state, node->entry->state_bytes);
  node->state = (size_t) * (const int *)self->state;
  node->full_port = (size_t)answer - CAL_BLOCKED;
  bool spent = answer == CAL_FINAL || (answer == CAL_STARVED && !node->input_count && !self->actor->cadence->polls);
  return cal_node_note(node, firing,
                       spent                   ? LEVADA_FINISHED
                       : answer == CAL_BUSY    ? LEVADA_FIRED
                       : answer == CAL_STARVED ? LEVADA_STARVED
                                               : LEVADA_BLOCKED);
}

static levada_status flush(void *state, levada_error *error) {
  lone *self = state;
  if (cal_world_print(self->node->program->world, &self->caller, NULL, error) == CAL_FAIL) return LEVADA_IO;
  return cal_node_flush(self->node, error);
}

static levada_status commit(void *state, levada_error *error) {
  return cal_world_commit(((lone *)state)->node->program->world, error);
}

const levada_variant cal_lone_variant = {sizeof cal_lone_variant, fire, create, destroy, .flush = flush,
                                         .commit = commit};
