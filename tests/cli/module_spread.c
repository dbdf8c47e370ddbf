// Stateless actors for the tests of clusters.
#include <levada/catalogue.h>

enum { WIDTH = 4096 };

static void blur_region(const levada_actor *actor, size_t port, size_t slice, size_t slices, size_t *out_begin,
                        size_t *out_end) {
  (void)actor;
  size_t begin = WIDTH * slice / slices, end = WIDTH * (slice + 1) / slices;
  if (port == 0) {
    begin -= begin > 0;
    end += end < WIDTH;
  }
  *out_begin = begin * sizeof(float);
  *out_end = end * sizeof(float);
}

// Adds each float's two neighbours in its token to it.
static levada_outcome blur(levada_firing *firing) {
  size_t begin = WIDTH * firing->slice / firing->slices, end = WIDTH * (firing->slice + 1) / firing->slices;
  for (size_t token = 0; token < firing->count; token++) {
    const float *in = (const float *)firing->ports[0].data + token * WIDTH;
    float *out = (float *)firing->ports[1].data + token * WIDTH;
    for (size_t i = begin; i < end; i++) out[i] = (i ? in[i - 1] : 0) + in[i] + (i + 1 < WIDTH ? in[i + 1] : 0);
  }
  return LEVADA_FIRED;
}

// Doubles floats, and fails at one over 1,000.
static levada_outcome twice(levada_firing *firing) {
  const float *in = firing->ports[0].data;
  for (size_t i = 0; i < firing->count; i++) {
    if (in[i] > 1000) {
      levada_fail(firing->error, LEVADA_FAILED, "%g is too large", in[i]);
      return LEVADA_ERROR;
    }
    ((float *)firing->ports[1].data)[i] = 2 * in[i];
  }
  return LEVADA_FIRED;
}

static const levada_port rows[] = {
    {"in", LEVADA_INPUT, {LEVADA_F32, 1, {WIDTH}}, {1}}, {"out", LEVADA_OUTPUT, {LEVADA_F32, 1, {WIDTH}}, {1}}, {0}};
static const levada_port floats[] = {
    {"in", LEVADA_INPUT, {LEVADA_F32}, {1}}, {"out", LEVADA_OUTPUT, {LEVADA_F32}, {1}}, {0}};
static const levada_variant blurs = {sizeof blurs, blur}, doubles = {sizeof doubles, twice};
static const levada_actor_type types[] = {
    {sizeof *types, "blur", "Sums neighbours", rows, .cpu = &blurs, .slice_region = blur_region},
    {sizeof *types, "twice", "Doubles floats", floats, .cpu = &doubles},
};

levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error) {
  if (levada_catalogue_add_actor(catalogue, &types[0], error)) return LEVADA_INVALID;
  return levada_catalogue_add_actor(catalogue, &types[1], error);
}
