// A made-up video, and a plain tracker in double precision to judge by.
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/science/mean_shift/mean_shift.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Each object wanders in a square yard of its own. Once the frame is full, further boxes are other guesses at the same
// objects, so that the work grows and the video does not.
enum { YARD = 64, MOST_ACROSS = 8, LEAST_SIDE = 36, MOST_SIDE = 48, FRAMES = 32, USUAL_BOXES = 192 };
enum { MOST_JUDGED = 8192 }; // Boxes in all frames.

static void paint_object(uint8_t *yard, size_t pitch, const double box[4], const uint8_t colours[4][3]) {
  for (int y = (int)box[1]; y < box[1] + box[3]; y++)
    for (int x = (int)box[0]; x < box[0] + box[2]; x++) {
      double u = 2 * (x + 0.5 - box[0]) / box[2] - 1, v = 2 * (y + 0.5 - box[1]) / box[3] - 1;
      if (u * u + v * v > 1) continue;
      uint8_t *pixel = yard + y * pitch + x * 3;
      for (int c = 0; c < 3; c++) pixel[c] = (uint8_t)(colours[(u > 0) + 2 * (v > 0)][c] + pixel[c] / 4);
    }
}

// Paints an object into its yard in each frame, and gives its first box there.
static void add_object(const levada_shape *shape, uint8_t *yard, levada_random *random, double out_box[4]) {
  uint8_t colours[4][3];
  for (int i = 0; i < 12; i++) colours[i / 3][i % 3] = (uint8_t)levada_random_uniform(random, 0, 220);
  double box[4], pace[2], phase[2];
  for (int axis = 0; axis < 2; axis++) {
    box[2 + axis] = floor(levada_random_uniform(random, LEAST_SIDE, MOST_SIDE));
    pace[axis] = levada_random_uniform(random, 0.2, 0.4);
    phase[axis] = levada_random_uniform(random, 0, 2 * M_PI);
  }
  size_t pitch = shape->sizes[2] * 3;
  for (size_t frame = 0; frame < shape->sizes[0]; frame++) {
    for (int axis = 0; axis < 2; axis++)
      box[axis] = (YARD - box[2 + axis]) * (0.5 + 0.45 * sin(phase[axis] + pace[axis] * (double)frame));
    if (!frame) memcpy(out_box, box, sizeof box);
    paint_object(yard + frame * shape->sizes[1] * pitch, pitch, box, (const uint8_t(*)[3])colours);
  }
}

levada_status mean_shift_sample(double scale, uint64_t seed, science_sample *out_sample, levada_error *error) {
  size_t count = (size_t)ceil(USUAL_BOXES * scale), across = size_min((size_t)sqrt((double)count), MOST_ACROSS);
  size_t objects = across * across, side = across * YARD;
  levada_shape shape = {LEVADA_U8, 4, {FRAMES, side, side, 3}};
  out_sample->tables[0].key = "boxes";
  TRY(science_make_array(&shape, &out_sample->in, error));
  TRY(science_make_array(&(levada_shape){LEVADA_F64, 2, {count, 4}}, &out_sample->tables[0].value, error));
  uint8_t *video = out_sample->in.data;
  levada_random random = levada_random_start(seed, 0), noise = levada_random_start(seed, 1);
  for (size_t i = 0; i < FRAMES * side * side * 3; i += sizeof(uint64_t)) {
    uint64_t bytes = random_bits(noise.key, i) & 0x7f7f7f7f7f7f7f7f;
    memcpy(video + i, &bytes, sizeof bytes);
  }
  double *box = out_sample->tables[0].value.data;
  for (size_t top = 0; top < side; top += YARD)
    for (size_t left = 0; left < side; left += YARD, box += 4) {
      add_object(&shape, video + (top * side + left) * 3, &random, box);
      box[0] += (double)left;
      box[1] += (double)top;
    }
  for (size_t i = objects; i < count; i++, box += 4)
    for (int axis = 0; axis < 2; axis++) {
      const double *whole = (const double *)out_sample->tables[0].value.data + i % objects * 4;
      double before = levada_random_uniform(&random, 0, 2), after = levada_random_uniform(&random, 0, 2);
      box[axis] = whole[axis] + before;
      box[2 + axis] = whole[2 + axis] - before - after;
    }
  return LEVADA_OK;
}

// For each cell of the histogram, sums over its pixels in the window.
typedef struct census {
  double kernel, pixels, offset[2];
} census;

static void take_census(const shift_problem *problem, const uint8_t *frame, const double box[4], census *cells) {
  memset(cells, 0, problem->cells * sizeof *cells);
  for (size_t y = (size_t)box[1]; (double)y < box[1] + box[3]; y++)
    for (size_t x = (size_t)box[0]; (double)x < box[0] + box[2]; x++) {
      double dx = (double)x + 0.5 - box[0] - box[2] / 2, dy = (double)y + 0.5 - box[1] - box[3] / 2;
      double u = trunc(8192 * dx / box[2]) / 4096, v = trunc(8192 * dy / box[3]) / 4096;
      double kernel = floor(256 * (1 - u * u - v * v));
      if (kernel <= 0) continue;
      size_t cell = 0;
      for (int c = 0; c < problem->channels; c++)
        cell = cell * problem->bins + frame[(y * problem->width + x) * problem->channels + c] * problem->bins / 256;
      cells[cell].kernel += kernel;
      cells[cell].pixels++;
      cells[cell].offset[0] += dx;
      cells[cell].offset[1] += dy;
    }
}

static void follow_plainly(const shift_problem *problem, const uint8_t *frame, const census *first, census *now,
                           double box[4]) {
  double last[2] = {0, 0}, limits[2] = {problem->width - box[2], problem->height - box[3]};
  for (int i = 0; i < problem->iterations; i++) {
    take_census(problem, frame, box, now);
    double total = 0, move[2] = {0, 0};
    for (size_t cell = 0; cell < problem->cells; cell++) {
      if (!now[cell].pixels) continue;
      double weight = floor(1024 * sqrt(first[cell].kernel / now[cell].kernel));
      total += weight * now[cell].pixels;
      for (int axis = 0; axis < 2; axis++) move[axis] += weight * now[cell].offset[axis];
    }
    if (!total) return;
    for (int axis = 0; axis < 2; axis++)
      move[axis] = fmin(fmax(box[axis] + round(16 * move[axis] / total) / 16, 0), limits[axis]) - box[axis];
    bool turns_back = move[0] * last[0] + move[1] * last[1] < 0;
    for (int axis = 0; axis < 2; axis++) box[axis] += turns_back ? trunc(8 * move[axis]) / 16 : move[axis];
    if (turns_back || fmax(fabs(move[0]), fabs(move[1])) <= 0.125) return;
    memcpy(last, move, sizeof last);
  }
}

static double judge_object(const science_task *task, const uint8_t *video, const float *out, size_t object,
                           census *first, census *now) {
  const shift_problem *problem = task->problem;
  shift_box given = problem->boxes[object];
  double box[4] = {given.x.start / 16.0, given.y.start / 16.0, given.x.size / 16.0, given.y.size / 16.0}, worst = 0;
  for (size_t frame = 0; frame < task->in.shape.sizes[0]; frame++) {
    if (frame)
      follow_plainly(problem, video + frame * problem->frame_bytes, first, now, box);
    else
      take_census(problem, video, box, first);
    for (int i = 0; i < 4; i++) {
      double gap = fabs(out[(frame * problem->objects + object) * 4 + i] - box[i]);
      worst = isnan(gap) ? INFINITY : fmax(worst, gap);
    }
  }
  return worst;
}

levada_status mean_shift_judge(const science_task *task, const void *in, const void *out, double *out_error,
                               levada_error *error) {
  const shift_problem *problem = task->problem;
  census *cells = malloc(2 * problem->cells * sizeof *cells);
  if (!cells) return fail_memory(error, "two histograms");
  size_t gap = size_max(1, divide_up(problem->objects * task->in.shape.sizes[0], MOST_JUDGED));
  *out_error = 0;
  for (size_t object = 0; object < problem->objects; object += gap)
    *out_error = fmax(*out_error, judge_object(task, in, out, object, cells, cells + problem->cells));
  free(cells);
  return LEVADA_OK;
}
