// Rank 0's side of a leg.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/run/cluster/leg.h"
#include "engine/run/cluster/post.h"

#include <stdlib.h>

enum { MOST_UNSENT_BYTES = 8 << 20, HURRIED_NS = 400000000 };

static extent hull(extent a, extent b) {
  if (!extent_bytes(a) || !extent_bytes(b)) return extent_bytes(a) ? a : b;
  return (extent){size_min(a.begin, b.begin), size_max(a.end, b.end)};
}

// The time that its actors before `cut` are to take.
static double pace_until(const leg_order *order, size_t cut) {
  double time_ns = 0;
  for (size_t a = order->first; order->pace_ns && a < cut; a++)
    time_ns += order->pace_ns[a] * chain_share(order->whole->actors[a], order->head.slice, order->head.slices);
  return time_ns;
}

static leg_value describe_value(const leg_order *order, size_t id) {
  const chain_value *value = &order->whole->values[id];
  const graph_port *writer = value->writer;
  leg_value out = {id, writer->shape, writer->kind, value->tokens, value->size_bytes};
  out.enters = chain_crosses(value, order->first);
  out.leaves = chain_crosses(value, order->first + order->count);
  out.due_ns = pace_until(order, value->born);
  extent whole = {0, value->size_bytes};
  for (size_t s = 0; s < order->head.slices; s++)
    out.own[s] = !out.enters ? chain_region(writer, s, order->head.slices) : s == 0 ? whole : (extent){0};
  out.rows = out.enters ? 0 : chain_rows(writer, order->head.slices);
  if (out.leaves && !out.enters) out.needed[0] = whole;
  return out;
}

// `places` gets each value's index in the leg.
static size_t list_values(const leg_order *order, leg_value *values, size_t *places) {
  const chain *whole = order->whole;
  size_t count = 0, end = order->first + order->count, slices = order->head.slices;
  for (size_t v = 0; v < whole->value_count; v++) {
    const chain_value *value = &whole->values[v];
    if (!chain_crosses(value, order->first) && !(value->born > order->first && value->born <= end)) continue;
    places[v] = count;
    values[count++] = describe_value(order, v);
  }
  for (size_t a = order->first; a < end; a++)
    for (size_t p = 0; p < whole->actors[a]->port_count; p++) {
      const graph_port *port = &whole->actors[a]->ports[p];
      leg_value *value = &values[places[chain_value_at(whole, port)]];
      value->read |= port->input;
      for (size_t s = 0; port->input && s < slices; s++)
        value->needed[s] = hull(value->needed[s], chain_region(port, s, slices));
    }
  for (leg_value *value = values; !order->head.trial && value < values + count; value++)
    for (size_t s = 0; s < slices; s++) {
      if (value->rows && extent_bytes(value->needed[s])) value->needed[s] = (extent){0, value->size_bytes};
      value->traded |= extent_bytes(extent_common(value->needed[s], value->own[s])) < extent_bytes(value->needed[s]);
    }
  return count;
}

static uint32_t mute_slices(const leg_value *values, size_t count, size_t slices) {
  uint32_t mute = ((uint32_t)1 << slices) - 2;
  for (const leg_value *value = values; value < values + count; value++)
    for (size_t s = 1; value->traded && s < slices; s++)
      if (extent_bytes(extent_common(value->own[s], value->needed[0]))) mute &= ~((uint32_t)1 << s);
  return mute;
}

static levada_status send_actor(size_t rank, const leg_order *order, const levada_actor *actor, const size_t *places,
                                levada_error *error) {
  const actor_travel *travel = actor->travel;
  leg_actor about = {.travels = travel && travel->name, .port_count = actor->port_count};
  about.own_travel = rank == 0 ? travel : NULL;
  about.sliced = order->head.slices > 1 && chain_offers_slices(actor);
  if (rank == 0 && !(about.sliced && travel && travel->region))
    about.home = (travel_arrival){actor->type, actor->context};
  for (size_t p = 0; p < actor->port_count; p++)
    about.values[p] = places[chain_value_at(order->whole, &actor->ports[p])];
  letter *mail = letter_create(LETTER_ACTOR, order->topic, sizeof about);
  if (!mail) return fail_memory(error, "a message to another rank");
  letter_write(mail, &about, sizeof about);
  letter_write_text(mail, actor->name);
  letter_write_settings(mail, actor->settings);
  letter_write_text(mail, about.travels ? travel->name : actor->type->name);
  letter_extend(mail, 0);
  levada_status status = LEVADA_OK;
  if (about.travels && !about.home.type && travel->pack)
    status = travel->pack(actor, order->head.trial, letter_continue, mail, error);
  if (status != LEVADA_OK) {
    letter_destroy(mail);
    return status;
  }
  post_send(rank, mail);
  post_drain(MOST_UNSENT_BYTES);
  return post_status(error);
}

levada_status leg_send(size_t rank, const leg_order *order, levada_error *error) {
  const chain *whole = order->whole;
  leg_value *values = calloc(whole->value_count, sizeof *values);
  size_t *places = calloc(whole->value_count, sizeof *places);
  levada_status status = values && places ? LEVADA_OK : fail_memory(error, "a message to another rank");
  if (status == LEVADA_OK) {
    leg_head head = order->head;
    head.actor_count = order->count;
    head.value_count = list_values(order, values, places);
    head.mute = head.trial ? 0 : mute_slices(values, head.value_count, head.slices);
    head.pace_ns = pace_until(order, order->first + order->count);
    letter *mail = letter_create(LETTER_LEG, order->topic, 0);
    letter_write(mail, &head, sizeof head);
    letter_write(mail, values, head.value_count * sizeof *values);
    post_send(rank, mail);
  }
  for (size_t a = order->first; status == LEVADA_OK && a < order->first + order->count; a++)
    status = send_actor(rank, order, whole->actors[a], places, error);
  free(values);
  free(places);
  return status;
}

// The answer has a kind of its own, since a leg that failed may not have given its other replies.
void leg_recall(uint64_t ranks, uint64_t topic, bool hurried) {
  for (size_t rank = 0; rank < SPREAD_MAX_NODES; rank++)
    if (ranks >> rank & 1) post_send(rank, letter_create(LETTER_DROP, topic, 0));
  for (size_t rank = 0; rank < SPREAD_MAX_NODES; rank++) {
    if (!(ranks >> rank & 1)) continue;
    letter *answer = post_receive((post_filter){letter_bit(LETTER_DROPPED), rank, topic},
                                  hurried && rank ? HURRIED_NS : UINT64_MAX, rank ? POST_EAGER : POST_CALM);
    if (!answer) post_abandon(rank);
    letter_recycle(answer);
  }
  post_discard((post_filter){UINT32_MAX, POST_ANY, topic});
}
