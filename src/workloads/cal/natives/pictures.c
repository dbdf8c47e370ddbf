// The natives that take pictures. Each goes to the output and is compared with the reference, and none is shown.
#include "engine/base/error.h"
#include "workloads/cal/natives/builtin.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_SIDE = 1 << 16, MOST_LINE_BYTES = 512 };

typedef struct picture_layout {
  const char *planes; // A letter for each, in the order of the file.
  size_t operands[3]; // Where each is among the call's operands.
  size_t width_operand;
  bool halved;     // All planes but the first have half the width and half the height.
  const char *y4m; // Its name there, or null.
} picture_layout;

static const picture_layout yuv420 = {"YUV", {0, 1, 2}, 3, true, "420jpeg"},
                            yuv444 = {"YUV", {0, 1, 2}, 3, false, "444"};
static const picture_layout gray = {"Y", {2}, 0, false, "mono"};
static const picture_layout gbr = {"GBR", {3, 4, 2}, 0, false, NULL}; // The order of ffmpeg's gbrp.

static size_t side_of(picture_shape shape, size_t plane, size_t side) {
  return plane && shape.layout->halved ? side / 2 : side;
}

static size_t plane_bytes(picture_shape shape, size_t plane) {
  return side_of(shape, plane, shape.width) * side_of(shape, plane, shape.height);
}

static bool names_y4m(const char *path) {
  size_t length = strlen(path);
  return length >= 4 && strcasecmp(path + length - 4, ".y4m") == 0;
}

// Y4M has one size for the whole file, and rounds half of an odd side up where the natives round it down.
static levada_status write_y4m_start(native_call *call, output *to, picture_shape shape) {
  const world_job *job = &call->world->job;
  if (!shape.layout->y4m || (shape.layout->halved && (shape.width | shape.height) % 2))
    return levada_fail(call->error, LEVADA_INVALID, "Y4M cannot hold %s frames of %zux%zu: give %s another ending",
                       shape.layout->planes, shape.width, shape.height, output_name(to));
  if (shape.layout != job->first.layout || shape.width != job->first.width || shape.height != job->first.height)
    return levada_fail(call->error, LEVADA_INVALID,
                       "frame %ju (%zux%zu) is unlike the first (%zux%zu), which Y4M forbids: give %s another ending",
                       (uintmax_t)job->frames, shape.width, shape.height, job->first.width, job->first.height,
                       output_name(to));
  char start[96] = "FRAME\n";
  if (job->frames == 1) // The natives are not told the rate.
    snprintf(start, sizeof start, "YUV4MPEG2 W%zu H%zu F25:1 Ip C%s\nFRAME\n", shape.width, shape.height,
             shape.layout->y4m);
  return output_write(to, start, strlen(start), call->error);
}

static levada_status write_frame(native_call *call, picture_shape shape) {
  output *to = NULL;
  TRY(world_output(call->world, &to, call->error));
  if (!to) return LEVADA_OK;
  if (names_y4m(call->world->files.output)) TRY(write_y4m_start(call, to, shape));
  for (size_t p = 0; shape.layout->planes[p]; p++)
    TRY(output_write(to, call->operands[shape.layout->operands[p]].list, plane_bytes(shape, p), call->error));
  return output_drain(to, call->error);
}

// Moves over a line that starts with `word`. If there is none, `line` is empty and the place stays.
static levada_status read_line(tape *from, const char *word, char line[static MOST_LINE_BYTES], levada_error *error) {
  uint64_t start = from->offset;
  size_t size = tape_left(from) < MOST_LINE_BYTES ? tape_left(from) : MOST_LINE_BYTES;
  TRY(tape_read(from, line, size, error));
  char *end = size > strlen(word) && memcmp(line, word, strlen(word)) == 0 ? memchr(line, '\n', size) : NULL;
  from->offset = end ? start + (uint64_t)(end + 1 - line) : start;
  *(end ? end : line) = '\0';
  return LEVADA_OK;
}

// The reference is told by its content, since a pipe has no name.
static levada_status read_y4m_start(native_call *call, tape *reference, picture_shape shape) {
  char line[MOST_LINE_BYTES];
  TRY(read_line(reference, "YUV4MPEG2 ", line, call->error));
  if (!*line) return LEVADA_OK;
  call->world->job.reference_start = reference->offset;
  const char *width = strstr(line, " W"), *height = strstr(line, " H"), *colours = strstr(line, " C");
  size_t its_width = width ? strtoul(width + 2, NULL, 10) : 0, its_height = height ? strtoul(height + 2, NULL, 10) : 0;
  if (its_width != shape.width || its_height != shape.height)
    return levada_fail(call->error, LEVADA_FAILED, "frame 1 is %zux%zu, but those of %s are %zux%zu", shape.width,
                       shape.height, tape_name(reference), its_width, its_height);
  if (shape.layout->y4m && strncmp(colours ? colours + 2 : "420", shape.layout->y4m, 3) == 0) return LEVADA_OK;
  return levada_fail(call->error, LEVADA_FAILED, "frame 1 has other planes than those of %s", tape_name(reference));
}

static levada_status seek_frame(native_call *call, tape *reference, picture_shape shape) {
  const world_job *job = &call->world->job;
  if (job->frames == 1) TRY(read_y4m_start(call, reference, shape));
  if (!tape_left(reference) && world_repeats(call->world)) reference->offset = job->reference_start;
  char line[MOST_LINE_BYTES] = "";
  if (job->reference_start) TRY(read_line(reference, "FRAME", line, call->error));
  size_t size_bytes = 0;
  for (size_t p = 0; shape.layout->planes[p]; p++) size_bytes += plane_bytes(shape, p);
  if (size_bytes <= tape_left(reference) && (*line || !job->reference_start)) return LEVADA_OK;
  return levada_fail(call->error, LEVADA_FAILED, "%s has no whole frame %ju, of %zux%zu", tape_name(reference),
                     (uintmax_t)job->frames, shape.width, shape.height);
}

static levada_status compare_frame(native_call *call, picture_shape shape) {
  tape *reference = NULL;
  TRY(world_reference(call->world, &reference, call->error));
  if (!reference) return LEVADA_OK;
  TRY(seek_frame(call, reference, shape));
  for (size_t p = 0; shape.layout->planes[p]; p++) {
    const uint8_t *data = call->operands[shape.layout->operands[p]].list;
    size_t same = 0, width = side_of(shape, p, shape.width);
    uint8_t other = 0;
    TRY(tape_match(reference, data, plane_bytes(shape, p), &same, &other, call->error));
    call->world->job.compared_bytes += same;
    if (width && same < plane_bytes(shape, p))
      return levada_fail(call->error, LEVADA_FAILED, "frame %ju differs from %s: %c at x=%zu, y=%zu is %d, not %d",
                         (uintmax_t)call->world->job.frames, tape_name(reference), shape.layout->planes[p],
                         same % width, same / width, data[same], other);
  }
  return LEVADA_OK;
}

// A network may display a frame, compare it, or do both. `calls` counts one of the two, and the first to reach a frame
// takes it.
static levada_status take(native_call *call, const picture_layout *layout, uint64_t *calls) {
  world_job *job = &call->world->job;
  if (++*calls <= job->frames) return LEVADA_OK;
  int64_t width = call->operands[layout->width_operand].integer;
  int64_t height = call->operands[layout->width_operand + 1].integer;
  if (width < 1 || width > MOST_SIDE || height < 1 || height > MOST_SIDE)
    return levada_fail(call->error, LEVADA_FAILED, "%s is given a frame of %jdx%jd: expected sides from 1 to %d",
                       call->native->name, (intmax_t)width, (intmax_t)height, MOST_SIDE);
  picture_shape shape = {layout, (size_t)width, (size_t)height};
  for (size_t p = 0; layout->planes[p]; p++)
    TRY(native_check_room(call, layout->operands[p], (int64_t)plane_bytes(shape, p)));
  if (++job->frames == 1) job->first = shape;
  TRY(compare_frame(call, shape));
  TRY(write_frame(call, shape));
  if ((int64_t)job->frames == call->world->files.frames) call->sequel = CAL_END;
  return LEVADA_OK;
}

static levada_status show_420(native_call *call) { return take(call, &yuv420, &call->world->job.shown); }
static levada_status show_444(native_call *call) { return take(call, &yuv444, &call->world->job.shown); }
static levada_status show_gray(native_call *call) { return take(call, &gray, &call->world->job.shown); }
static levada_status show_rgb(native_call *call) { return take(call, &gbr, &call->world->job.shown); }
static levada_status check_420(native_call *call) { return take(call, &yuv420, &call->world->job.checked); }

// A bad name is refused before the first frame is decoded.
static levada_status open_files(native_call *call) {
  output *to = NULL;
  tape *reference = NULL;
  TRY(world_reference(call->world, &reference, call->error));
  return world_output(call->world, &to, call->error);
}

static levada_status give_frames(native_call *call) {
  call->operands[0].integer = call->world->files.frames;
  return LEVADA_OK;
}

// Some networks hand over their frames only to a display that is on.
static levada_status give_flags(native_call *call) {
  call->operands[0].integer = call->world->files.output || call->world->files.reference ? 3 : 0;
  return LEVADA_OK;
}

static levada_status tick(native_call *call) {
  call->world->job.ticks++;
  return LEVADA_OK;
}

const builtin picture_builtins[] = {
    {"displayYUV_init", "", "", open_files},
    {"displayYUV_getFlags", "", "i", give_flags, .unlocked = true},
    {"displayYUV_getNbFrames", "", "i", give_frames, .unlocked = true},
    {"displayYUV_getEvent", "", ""},
    {"displayYUV_displayPicture", "bbbii", "", show_420},
    {"displayYUV444_init", "iiii", "", open_files},
    {"displayYUV444_displayPicture", "bbbii", "", show_444},
    {"compareYUV_init", "", "", open_files},
    {"compareYUV_comparePicture", "bbbii", "", check_420},
    {"initDisplayGray", "ii", "", open_files},
    {"displayGray", "iibl", "", show_gray},
    {"initDisplayRGB", "ii", "", open_files},
    {"displayRGB", "iibbbl", "", show_rgb},
    {"fpsPrintInit", "", ""},
    {"fpsPrintNewPicDecoded", "", "", tick},
    {NULL},
};
