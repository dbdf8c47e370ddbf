// A module with one actor, for examples/graphs/echo.yaml. It adds a fading echo to a stream of float32 samples.
//
//   cc -shared -fPIC echo.c -o echo.so $(pkg-config --cflags --libs levada)
#include <levada/catalogue.h>

#include <stdlib.h>

typedef struct echo {
  size_t delay, next;
  float decay;
  float past[]; // The last `delay` samples that it gave.
} echo;

static levada_status read_settings(const levada_actor *actor, echo *out_echo, levada_error *error) {
  int64_t delay = 0;
  double decay = 0;
  if (levada_settings_integer(levada_actor_settings(actor), "delay", 1, 1 << 24, &delay, error) ||
      levada_settings_number(levada_actor_settings(actor), "decay", -1, 1, &decay, error))
    return LEVADA_INVALID;
  *out_echo = (echo){(size_t)delay, 0, (float)decay};
  return LEVADA_OK;
}

// With this, `levada check` finds a bad setting too.
static levada_status describe(levada_actor *actor, levada_error *error) {
  echo settings;
  return read_settings(actor, &settings, error);
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  echo settings;
  if (read_settings(actor, &settings, error)) return LEVADA_INVALID;
  echo *self = *out_state = calloc(1, sizeof *self + settings.delay * sizeof(float));
  if (!self) return levada_fail(error, LEVADA_NO_MEMORY, "no room for a delay of %zu samples", settings.delay);
  self->delay = settings.delay;
  self->decay = settings.decay;
  return LEVADA_OK;
}

static levada_outcome fire(levada_firing *firing) {
  echo *self = firing->state;
  const float *in = firing->ports[0].data;
  float *out = firing->ports[1].data;
  for (size_t i = 0; i < firing->count; i++) {
    out[i] = self->past[self->next] = in[i] + self->decay * self->past[self->next];
    if (++self->next == self->delay) self->next = 0;
  }
  return LEVADA_FIRED;
}

static const levada_port ports[] = {
    {"in", LEVADA_INPUT, {LEVADA_F32}, {.tokens = 1}},
    {"out", LEVADA_OUTPUT, {LEVADA_F32}, {.tokens = 1}},
    {0},
};
static const levada_setting settings[] = {
    {"delay", "4800", "The samples between a sound and its echo"},
    {"decay", "0.5", "The echo's share of the sound"},
    {0},
};
static const levada_variant on_cpu = {sizeof on_cpu, fire, create, free};
static const levada_actor_type type = {sizeof type,     "echo",  "Adds a fading echo", ports, settings,
                                       LEVADA_STATEFUL, &on_cpu, .describe = describe};

levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error) {
  return levada_catalogue_add_actor(catalogue, &type, error);
}
