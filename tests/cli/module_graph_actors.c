// Actors with each sort of port that a user's module may bring to a graph file.
#include <levada/catalogue.h>

#include <ctype.h>
#include <stdlib.h>

static void raise_chunks(levada_firing *firing, size_t room) {
  size_t token_bytes = sizeof(levada_chunk) + (room + 7) / 8 * 8;
  for (size_t index = 0; index < firing->count; index++) {
    const levada_chunk *in = (const levada_chunk *)((const char *)firing->ports[0].data + index * token_bytes);
    levada_chunk *out = (levada_chunk *)((char *)firing->ports[1].data + index * token_bytes);
    out->size_bytes = in->size_bytes;
    for (size_t i = 0; i < in->size_bytes; i++) ((uint8_t *)(out + 1))[i] = toupper(((const uint8_t *)(in + 1))[i]);
  }
}

static size_t whole(const levada_actor *actor, const char *key) {
  int64_t value = 0;
  levada_settings_integer(levada_actor_settings(actor), key, 0, INT32_MAX, &value, NULL);
  return (size_t)value;
}

static levada_status take_room(levada_actor *actor, levada_error *error) {
  (void)error;
  for (size_t port = 0; port < 2; port++)
    levada_actor_set_shape(actor, port, &(levada_shape){LEVADA_U8, 1, {whole(actor, "room")}});
  return LEVADA_OK;
}

static levada_outcome raise_any(levada_firing *firing) {
  raise_chunks(firing, whole(firing->actor, "room"));
  return LEVADA_FIRED;
}

static levada_outcome raise_100(levada_firing *firing) {
  raise_chunks(firing, 100);
  return LEVADA_FIRED;
}

static levada_outcome add_pairs(levada_firing *firing) {
  const int16_t *in = firing->ports[0].data;
  int32_t *out = firing->ports[1].data;
  for (size_t i = 0; i < firing->count; i++) out[i] = in[2 * i] + in[2 * i + 1];
  return LEVADA_FIRED;
}

static levada_outcome add_window(levada_firing *firing) {
  const int16_t *in = firing->ports[0].data;
  int32_t *out = firing->ports[1].data;
  for (size_t i = 0; i < firing->count; i++) out[i] = in[i] + in[i + 1] + in[i + 2];
  return LEVADA_FIRED;
}

static levada_outcome keep_positive(levada_firing *firing) {
  levada_span *in = &firing->ports[0], *out = &firing->ports[1];
  while (in->moved < in->count && out->moved < out->count) {
    int16_t value = ((const int16_t *)in->data)[in->moved++];
    if (value > 0) ((int32_t *)out->data)[out->moved++] = value;
  }
  return in->moved < in->count ? LEVADA_BLOCKED : LEVADA_STARVED;
}

static levada_status create_counter(levada_actor *actor, void **out_state, levada_error *error) {
  (void)actor;
  *out_state = calloc(1, sizeof(size_t));
  return *out_state ? LEVADA_OK : levada_fail(error, LEVADA_NO_MEMORY, "no room for a counter");
}

static levada_outcome keep_first(levada_firing *firing) {
  size_t *done = firing->state, most = whole(firing->actor, "count");
  for (; firing->fired < firing->count && *done < most; firing->fired++, ++*done)
    ((int32_t *)firing->ports[1].data)[firing->fired] = ((const int16_t *)firing->ports[0].data)[firing->fired];
  return *done == most ? LEVADA_FINISHED : LEVADA_FIRED;
}

static levada_outcome count_up(levada_firing *firing) {
  size_t *done = firing->state, most = whole(firing->actor, "count");
  for (; firing->fired < firing->count && *done < most; firing->fired++)
    ((int16_t *)firing->ports[0].data)[firing->fired] = (int16_t)(*done)++;
  return *done == most ? LEVADA_FINISHED : LEVADA_FIRED;
}

#define PORTS(...) ((const levada_port[]){__VA_ARGS__, {0}})
#define CHUNKS(name, direction)                                                                                        \
  { name, direction, {LEVADA_U8, 1, {100}}, {1}, LEVADA_CHUNK }
#define WIDENING(...)                                                                                                  \
  PORTS({"in", LEVADA_INPUT, {LEVADA_I16}, {__VA_ARGS__}}, {"out", LEVADA_OUTPUT, {LEVADA_I32}, {1}})
#define CPU(...) (&(const levada_variant){sizeof(levada_variant), __VA_ARGS__})

static const levada_port chunk_ports[] = {CHUNKS("in", LEVADA_INPUT), CHUNKS("out", LEVADA_OUTPUT), {0}};
static const levada_setting with_room[] = {{"room"}, {0}}, with_count[] = {{"count", "40000"}, {0}};

static const levada_actor_type types[] = {
    {sizeof *types, "upper", "", chunk_ports, with_room, 0, CPU(raise_any), .describe = take_room},
    {sizeof *types, "upper-100", "", chunk_ports, NULL, 0, CPU(raise_100)},
    {sizeof *types, "pairs", "", WIDENING(2), NULL, 0, CPU(add_pairs)},
    {sizeof *types, "iir", "", WIDENING(2), NULL, 0, CPU(add_pairs)}, // A science actor has this name too.
    {sizeof *types, "window", "", WIDENING(1, 1, 2), NULL, 0, CPU(add_window)},
    {sizeof *types, "positive", "", WIDENING(1), NULL, LEVADA_DYNAMIC, CPU(keep_positive)},
    {sizeof *types, "first", "", WIDENING(1), with_count, LEVADA_STATEFUL, CPU(keep_first, create_counter, free)},
    {sizeof *types, "count-up", "", PORTS({"out", LEVADA_OUTPUT, {LEVADA_I16}, {1}}), with_count, LEVADA_STATEFUL,
     CPU(count_up, create_counter, free)},
};

levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error) {
  levada_status status = LEVADA_OK;
  for (size_t i = 0; status == LEVADA_OK && i < sizeof types / sizeof *types; i++)
    status = levada_catalogue_add_actor(catalogue, &types[i], error);
  return status;
}
