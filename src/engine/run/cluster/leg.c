// Building a leg's job from its letters.
#include "engine/run/cluster/leg.h"

#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/run/cluster/item.h"
#include "engine/run/cluster/post.h"
#include "engine/run/cluster/roster.h"
#include "engine/run/job.h"
#include "engine/run/planner/stopwatch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An actor of the chain.
typedef struct leg_guest {
  letter *mail;
  const actor_travel *travel; // Null unless it made the arrival.
  travel_arrival arrival;
  size_t id; // In the leg's graph.
} leg_guest;

static levada_status refuse_letter(levada_error *error) {
  return levada_fail(error, LEVADA_INVALID, "a message makes no sense: install the same Levada on every node");
}

typedef struct label {
  char text[40];
} label;

static label name_of(const char *role, const leg_slot *slot, const char *port) {
  label name;
  snprintf(name.text, sizeof name.text, "%s:%zu%s", role, slot->value->id, port);
  return name;
}

static levada_status add_trade(leg *self, leg_slot *slot, levada_error *error) {
  const levada_actor_type *type = *self->last_trade ? &leg_trade_type : &leg_first_trade_type;
  TRY(levada_graph_add(self->graph, name_of("trade", slot, "").text, type, NULL, slot, error));
  TRY(levada_graph_connect(self->graph, slot->source, name_of("trade", slot, ".in").text, error));
  if (*self->last_trade)
    TRY(levada_graph_connect(self->graph, self->last_trade, name_of("trade", slot, ".before").text, error));
  snprintf(self->last_trade, sizeof self->last_trade, "%s", name_of("trade", slot, ".after").text);
  snprintf(slot->source, sizeof slot->source, "%s", name_of("trade", slot, ".out").text);
  return LEVADA_OK;
}

// Follows the value's writer with what else it needs.
static levada_status set_source(leg *self, leg_slot *slot, const char *port, levada_error *error) {
  snprintf(slot->source, sizeof slot->source, "%s", port);
  if (slot->value->traded) TRY(add_trade(self, slot, error));
  if (!slot->value->leaves || slot->value->enters) return LEVADA_OK;
  TRY(levada_graph_add(self->graph, name_of("leave", slot, "").text, &leg_leave_type, NULL, slot, error));
  return levada_graph_connect(self->graph, slot->source, name_of("leave", slot, ".in").text, error);
}

levada_status leg_create(letter *orders, leg **out_leg, levada_error *error) {
  leg *self = *out_leg = calloc(1, sizeof *self);
  if (!self) {
    letter_recycle(orders);
    return fail_memory(error, "a leg");
  }
  *self = (leg){.topic = orders->head->topic, orders, letter_read(orders, sizeof *self->head)};
  const leg_value *values = self->head ? letter_read(orders, self->head->value_count * sizeof *values) : NULL;
  if (!values) return refuse_letter(error);
  self->slots = calloc(self->head->value_count, sizeof *self->slots);
  self->guests = calloc(self->head->actor_count, sizeof *self->guests);
  if (!self->slots || !self->guests) return fail_memory(error, "a leg");
  TRY(levada_graph_create(1, &self->graph, error));
  for (size_t v = 0; v < self->head->value_count; v++) {
    leg_slot *slot = &self->slots[v];
    *slot = (leg_slot){self, &values[v]};
    if (values[v].leaves) self->room_bytes += item_room(values[v].size_bytes);
    if (!values[v].enters || !values[v].read) continue;
    TRY(levada_graph_add(self->graph, name_of("enter", slot, "").text, &leg_enter_type, NULL, slot, error));
    TRY(set_source(self, slot, name_of("enter", slot, ".out").text, error));
  }
  return LEVADA_OK;
}

static levada_status remake(const leg *self, leg_guest *guest, const leg_actor *about,
                            const levada_catalogue *catalogue, levada_error *error) {
  const char *kind = letter_read_text(guest->mail);
  guest->arrival = about->home;
  if (about->home.type) return LEVADA_OK;
  if (!about->travels) return levada_catalogue_find_actor(catalogue, kind, &guest->arrival.type, error);
  const actor_travel *travel = about->own_travel;
  if (!travel) TRY(catalogue_find_travel(catalogue, kind, &travel, error));
  size_t size_bytes = letter_left(guest->mail);
  bool sliced = about->sliced && travel->region;
  TRY(travel->unpack(catalogue, letter_read(guest->mail, size_bytes), size_bytes, sliced ? self->head->slice : 0,
                     sliced ? self->head->slices : 1, &guest->arrival, error));
  guest->travel = travel;
  return LEVADA_OK;
}

static levada_status connect_guest(leg *self, levada_actor *actor, const leg_actor *about, levada_error *error) {
  if (actor->port_count != about->port_count) return refuse_letter(error);
  if (about->sliced && actor->type->slice_region) {
    actor->slice = self->head->slice;
    actor->slices = self->head->slices;
  }
  for (size_t p = 0; p < actor->port_count; p++) {
    leg_slot *slot = &self->slots[about->values[p]];
    const graph_port *port = &actor->ports[p];
    TRY(port->input ? levada_graph_connect(self->graph, slot->source, port->name, error)
                    : set_source(self, slot, port->name, error));
  }
  return LEVADA_OK;
}

levada_status leg_admit(leg *self, letter *actor, const levada_catalogue *catalogue, levada_error *error) {
  leg_guest *guest = &self->guests[self->guest_count++];
  *guest = (leg_guest){actor, .id = self->graph->actor_count};
  const leg_actor *about = letter_read(actor, sizeof *about);
  if (!about) return refuse_letter(error);
  const char *name = letter_read_text(actor);
  levada_settings *settings = NULL;
  levada_status status = letter_read_settings(actor, &settings, error);
  if (status == LEVADA_OK) status = remake(self, guest, about, catalogue, error);
  if (status == LEVADA_OK)
    status = levada_graph_add(self->graph, name, guest->arrival.type, settings, guest->arrival.context, error);
  levada_settings_destroy(settings);
  TRY(status);
  return connect_guest(self, self->graph->actors[guest->id], about, error);
}

// One worker takes all: an item is run alone, so there is nothing to overlap.
static levada_status place(const leg *self, const levada_settings *options, plan *out_plan, levada_error *error) {
  static const char *const kept[] = {"threads", "transfer"};
  char device[DEVICE_ID_BYTES];
  device_format(self->head->device, device);
  levada_settings *own = NULL;
  levada_status status = levada_settings_create(&own, error);
  if (status == LEVADA_OK) status = levada_settings_set(own, "device", device, error);
  for (size_t i = 0; status == LEVADA_OK && i < COUNT_OF(kept); i++)
    if (levada_settings_get(options, kept[i]))
      status = levada_settings_set(own, kept[i], levada_settings_get(options, kept[i]), error);
  const char *key = NULL, *value = NULL;
  for (size_t i = 0; status == LEVADA_OK && settings_entry(options, i, &key, &value); i++)
    if (strncmp(key, PLAN_FEATURE_PREFIX, strlen(PLAN_FEATURE_PREFIX)) == 0)
      status = levada_settings_set(own, key, value, error);
  if (status == LEVADA_OK) status = plan_init(out_plan, self->graph, own, roster_member(post_rank())->cores, error);
  levada_settings_destroy(own);
  TRY(status);
  for (size_t a = 0; a < self->graph->actor_count; a++) out_plan->actors[a].worker = 0;
  plan_share_cores(out_plan, self->graph);
  out_plan->fixed = self->head->trial;
  return LEVADA_OK;
}

levada_status leg_start(leg *self, const levada_settings *options, levada_error *error) {
  plan placed = {0};
  bool trial = self->head->trial;
  const levada_variant **variants = (const levada_variant **)calloc(self->graph->actor_count, sizeof(void *));
  self->watches = trial ? calloc(self->guest_count, sizeof *self->watches) : NULL;
  levada_status status =
      variants && (self->watches || !trial) ? place(self, options, &placed, error) : fail_memory(error, "a leg");
  for (size_t g = 0; status == LEVADA_OK && trial && g < self->guest_count; g++) {
    const levada_actor *actor = self->graph->actors[self->guests[g].id];
    stopwatch_init(&self->watches[g], plan_variant(actor, placed.actors[actor->id].device),
                   plan_on_accelerator(&placed, actor));
    variants[actor->id] = &self->watches[g].variant;
  }
  job_extras extras = {.variants = variants, .unrecorded = trial, .rehearsed = trial};
  if (status == LEVADA_OK) status = job_create_with(self->graph, &placed, &extras, &self->job, error);
  plan_deinit(&placed);
  free((void *)variants);
  return status;
}

void leg_destroy(leg *self) {
  if (!self) return;
  levada_job_destroy(self->job);
  levada_graph_destroy(self->graph);
  for (leg_guest *guest = self->guests; guest < self->guests + self->guest_count; guest++) {
    if (guest->travel && guest->travel->release) guest->travel->release(&guest->arrival);
    letter_recycle(guest->mail);
  }
  letter_recycle(self->orders);
  free(self->watches);
  free(self->guests);
  free(self->slots);
  free(self);
}
