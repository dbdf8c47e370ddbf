// 3 x 3 convolutions by Winograd's minimal filtering. The output is cut into patches of 2 x 2 or 4 x 4, which take 2.25
// or 4 times fewer multiplications, and weights 1.8 or 4 times the size. Each patch's input is spread to 16 or 36
// points, each point has a product of [patches][channels] by [channels][filters], and the results are joined.
//
// An infinity or a NaN in the input makes NaN of up to the whole of each patch that reads it.
#include "workloads/nn/layers/cpu/panels.h"

enum {
  FEWEST_CHANNELS = 16,
  MOST_POINTS = 36,
  PRIVATE_FLOATS = 1 << 16, // Of a tile's stack.
  PRIVATE_PATCHES = 12,
  PRIVATE_WEIGHTS = 160000, // Floats that stay in a core's cache.
  PACKED_ROWS = 16,
};

typedef struct plan {
  const cpu_winograd *transforms;
  cpu_panels panels;
  size_t points, patches[2]; // Down and across one picture.
  size_t stride;             // Floats between patches, at one point.
  size_t step;               // Floats between points.
  // When the weights stay in a core's cache, one tile takes a round of patches through all three stages. Otherwise the
  // rounds go in turn, and each stage is shared out.
  bool private;
  cpu_cut rounds;
  float zeros[]; // A cell of padding.
} plan;

// The patches of one round.
typedef struct batch {
  const cpu_call *call;
  size_t first, count;
  float *spread, *products;
  cpu_cut cut;
  cpu_tiling tiling;
} batch;

static size_t patches_of(const nn_window *w, size_t side) {
  return divide_up(w->out[0], side) * divide_up(w->out[1], side);
}

// 0 if the direct way is better. Few patches leave a product waiting for its weights, and transformed weights stay
// within 16 MiB, to bound a network's memory.
static size_t side_of(const nn_convolution *conv) {
  const nn_window *w = &conv->window;
  size_t pairs = w->channels * conv->filters;
  if (pairs > (size_t)512 * 512 || w->out[0] == 1 || w->out[1] == 1) return 0;
  if (patches_of(w, 4) >= 24 && pairs <= (size_t)256 * 256) return 4;
  return w->batch * patches_of(w, 2) >= 16 ? 2 : 0;
}

static bool takes(const cpu_layer *self) {
  const nn_convolution *conv = &self->layer->convolution;
  const nn_window *w = &conv->window;
  for (size_t side = 0; side < 2; side++)
    if (w->kernel[side] != 3 || w->stride[side] != 1 || w->dilation[side] != 1) return false;
  return self->constants[1] && conv->groups == 1 && size_min(w->channels, conv->filters) >= FEWEST_CHANNELS &&
         side_of(conv);
}

static void transform_weights(const cpu_layer *self) {
  const plan *p = self->plan;
  const cpu_panels *panels = &p->panels;
  const float *weights = self->constants[1];
  _Alignas(64) float taps[9 * PACKED_ROWS * 64];
  for (size_t panel = 0; panel < panels->count; panel++) {
    size_t width = cpu_panel_width(panels, panel);
    for (size_t row = 0; row < panels->depth; row += PACKED_ROWS) {
      size_t rows = size_min(PACKED_ROWS, panels->depth - row);
      for (size_t tap = 0; tap < 9; tap++)
        cpu_panel_pack(panels, panel, (cpu_grid){weights + tap * panels->depth + row, 1, 9 * (ptrdiff_t)panels->depth},
                       rows, taps + tap * rows * width);
      float *to = self->weights + panel * panels->width * panels->depth + row * width;
      p->transforms->weights(taps, rows * width, to, panels->floats);
    }
  }
}

// An odd number of cache lines keeps the points in different sets of the cache.
static size_t step_for(size_t patches, size_t stride) { return (divide_up(patches * stride, 16) | 1) * 16; }

static levada_status create(cpu_layer *self, levada_error *error) {
  const nn_convolution *conv = &self->layer->convolution;
  const nn_window *w = &conv->window;
  TRY(cpu_reserve_plan(self, sizeof(plan) + w->channels * sizeof(float), error));
  plan *p = self->plan;
  size_t side = side_of(conv) == 4 ? 4 : 2, patches = w->batch * patches_of(w, side);
  p->transforms = &self->kernels->winograd[side == 4];
  p->panels = cpu_panels_of(self->kernels, w->channels, conv->filters);
  p->points = (side + 2) * (side + 2);
  for (size_t i = 0; i < 2; i++) p->patches[i] = divide_up(w->out[i], side);
  p->stride = round_up(size_max(w->channels, conv->filters), 16);
  p->private = p->points * p->panels.floats <= PRIVATE_WEIGHTS &&
               (p->points + 1) * step_for(PRIVATE_PATCHES, p->stride) <= PRIVATE_FLOATS;
  p->rounds = cpu_cut_by(patches, p->private ? PRIVATE_PATCHES : CPU_MOST_ROWS);
  p->step = step_for(divide_up(patches, p->rounds.parts), p->stride);
  self->scratch_floats = p->private ? 0 : 2 * p->points * p->step;
  TRY(cpu_reserve_weights(self, p->points * p->panels.floats, error));
  transform_weights(self);
  return LEVADA_OK;
}

// A patch's first output.
typedef struct corner {
  size_t item, y, x;
} corner;

static corner corner_of(const plan *p, size_t patch) {
  size_t side = p->transforms->side, line = cpu_divide(patch, p->patches[1]), item = cpu_divide(line, p->patches[0]);
  return (corner){item, (line - item * p->patches[0]) * side, (patch - line * p->patches[1]) * side};
}

static void spread_patches(const batch *b, size_t first, size_t end) {
  const nn_window *w = &b->call->self->layer->convolution.window;
  const plan *p = b->call->self->plan;
  size_t span = p->transforms->side + 2;
  for (size_t patch = first; patch < end; patch++) {
    corner at = corner_of(p, b->first + patch);
    const float *cells[MOST_POINTS];
    for (size_t i = 0; i < span; i++)
      for (size_t j = 0; j < span; j++) {
        size_t y = at.y + i - w->before[0], x = at.x + j - w->before[1]; // These wrap below zero.
        cells[i * span + j] = y < w->size[0] && x < w->size[1]
                                  ? b->call->inputs[0] + ((at.item * w->size[0] + y) * w->size[1] + x) * w->channels
                                  : p->zeros;
      }
    p->transforms->input(cells, w->channels, b->spread + patch * p->stride, p->step);
  }
}

static void multiply_point(const batch *b, const cpu_tile *tile) {
  const plan *p = b->call->self->plan;
  const float *weights = b->call->self->weights;
  size_t point = tile->matrix, next = point + 1 < p->points ? point + 1 : 0;
  cpu_multiply_dense(&p->panels, tile, b->spread + point * p->step, p->stride, weights + point * p->panels.floats,
                     weights + next * p->panels.floats,
                     &(cpu_outlet){.output = b->products + point * p->step, .stride = p->stride});
}

static void join_patches(const batch *b, size_t first, size_t end) {
  const nn_convolution *conv = &b->call->self->layer->convolution;
  const nn_window *w = &conv->window;
  const plan *p = b->call->self->plan;
  size_t side = p->transforms->side;
  for (size_t patch = first; patch < end; patch++) {
    corner at = corner_of(p, b->first + patch);
    cpu_outlet outlet =
        cpu_outlet_at(cpu_outlet_of(b->call, conv->filters), (at.item * w->out[0] + at.y) * w->out[1] + at.x, 0);
    p->transforms->output(b->products + patch * p->stride, p->step, size_min(side, w->out[0] - at.y),
                          size_min(side, w->out[1] - at.x), w->out[1], &outlet);
  }
}

static batch batch_of(const cpu_call *call, size_t index) {
  const plan *p = call->self->plan;
  size_t first = cpu_cut_start(p->rounds, index);
  return (batch){.call = call, .first = first, .count = cpu_cut_start(p->rounds, index + 1) - first};
}

// Each point's product overwrites the input of the point before it.
static void private_tile(void *context, size_t index) {
  _Alignas(64) float room[PRIVATE_FLOATS];
  batch b = batch_of(context, index);
  const plan *p = b.call->self->plan;
  b.products = room;
  b.spread = room + p->step;
  spread_patches(&b, 0, b.count);
  for (size_t point = 0; point < p->points; point++)
    multiply_point(&b, &(cpu_tile){.matrix = point, .rows = b.count, .end_panel = p->panels.count});
  join_patches(&b, 0, b.count);
}

static void spread_tile(void *context, size_t index) {
  const batch *b = context;
  spread_patches(b, cpu_cut_start(b->cut, index), cpu_cut_start(b->cut, index + 1));
}

static void multiply_tile(void *context, size_t index) {
  const batch *b = context;
  cpu_tile tile = cpu_tile_of(&b->tiling, index);
  multiply_point(b, &tile);
}

static void join_tile(void *context, size_t index) {
  const batch *b = context;
  join_patches(b, cpu_cut_start(b->cut, index), cpu_cut_start(b->cut, index + 1));
}

static void share_round(const cpu_call *call, size_t index) {
  const plan *p = call->self->plan;
  batch b = batch_of(call, index);
  b.spread = call->scratch;
  b.products = call->scratch + p->points * p->step;
  b.cut = cpu_cut_floats(b.count, p->points * p->stride);
  b.tiling = cpu_tiling_of(&p->panels, p->points, b.count);
  nn_share_out(call->self->team, b.cut.parts, spread_tile, &b);
  nn_share_out(call->self->team, b.tiling.tiles, multiply_tile, &b);
  nn_share_out(call->self->team, b.cut.parts, join_tile, &b);
}

static levada_status run(cpu_call *call, levada_error *error) {
  (void)error;
  const plan *p = call->self->plan;
  if (p->private)
    nn_share_out(call->self->team, p->rounds.parts, private_tile, call);
  else
    for (size_t index = 0; index < p->rounds.parts; index++) share_round(call, index);
  return LEVADA_OK;
}

const cpu_route cpu_winograd_convolution = {"Winograd", NN_CONVOLUTION, takes, create, run};
