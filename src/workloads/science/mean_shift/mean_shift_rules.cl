// The integer rules of the tracker, shared by the host and the devices. docs/science/mean-shift.md states them.

enum {
  SHIFT_SUBPIXELS = 16,
  SHIFT_MOST_CELLS = 4096, // Of a histogram.
  SHIFT_MOST_SIDE = 4096,  // Of a box, in pixels. A histogram's total is then under 2^31, and a moment under 2^55.
  SHIFT_MARGIN = 8,        // Pixels on each side of a window that are binned with it, since it is about to move.
  SHIFT_SETTLED = 2,       // Subpixels. A move no longer than this along each axis is a frame's last.
};

// A window along one axis, in subpixels.
typedef struct shift_span {
  int start, size;
} shift_span;

typedef struct shift_box {
  shift_span x, y;
} shift_box;

// The pixels that a span touches are [first, end).
LEVADA_FUNCTION int shift_first(shift_span span) { return span.start / SHIFT_SUBPIXELS; }
LEVADA_FUNCTION int shift_end(shift_span span) { return (span.start + span.size - 1) / SHIFT_SUBPIXELS + 1; }

// From the span's centre to the pixel's, in half subpixels.
LEVADA_FUNCTION int shift_offset(shift_span span, int pixel) {
  return SHIFT_SUBPIXELS * (2 * pixel + 1) - 2 * span.start - span.size;
}

// The square of that offset, in units that make it 2^24 at the span's ends.
LEVADA_FUNCTION int shift_square(shift_span span, int pixel) {
  int part = shift_offset(span, pixel) * 4096 / span.size;
  return part * part;
}

// 256 (1 - r^2), given the sum of a pixel's two squares. The pixel is in the window if this is not 0.
LEVADA_FUNCTION levada_u32 shift_kernel(int squares) {
  return squares < 1 << 24 ? (levada_u32)((1 << 24) - squares) >> 16 : 0;
}

LEVADA_FUNCTION int shift_bin(int value, int bins) { return value * bins >> 8; }

LEVADA_FUNCTION int shift_clamp(int value, int least, int most) {
  return value < least ? least : value > most ? most : value;
}

// A patch is the pixels about a window that have been binned. Along an axis of `pixels`, it has this length and start.
LEVADA_FUNCTION int shift_patch_length(shift_span span, int pixels) {
  return shift_clamp(span.size / SHIFT_SUBPIXELS + 2 + 2 * SHIFT_MARGIN, 0, pixels);
}
LEVADA_FUNCTION int shift_patch_first(shift_span span, int pixels) {
  return shift_clamp(shift_first(span) - SHIFT_MARGIN, 0, pixels - shift_patch_length(span, pixels));
}

typedef struct shift_patch {
  int left, top, columns, rows;
} shift_patch;

LEVADA_FUNCTION shift_patch shift_patch_about(shift_box box, int width, int height) {
  shift_patch patch = {shift_patch_first(box.x, width), shift_patch_first(box.y, height),
                       shift_patch_length(box.x, width), shift_patch_length(box.y, height)};
  return patch;
}

LEVADA_FUNCTION bool shift_patch_holds(shift_patch patch, shift_box box) {
  return shift_first(box.x) >= patch.left && shift_end(box.x) <= patch.left + patch.columns &&
         shift_first(box.y) >= patch.top && shift_end(box.y) <= patch.top + patch.rows;
}

// Sums over a window of the pixels' weights, and of those times their offsets.
typedef struct shift_moments {
  levada_i64 total, x, y;
} shift_moments;

// The mean offset in subpixels, with halves rounded away from 0, and cut short at the frame's edge.
LEVADA_FUNCTION int shift_move(shift_span span, levada_i64 moment, levada_i64 total, int pixels) {
  int move = (int)((moment < 0 ? moment - total : moment + total) / (2 * total));
  return shift_clamp(move, -span.start, pixels * SHIFT_SUBPIXELS - span.size - span.start);
}

// Moves the box, and tells whether to go on in this frame. `last` is the move before, which starts as zeros.
LEVADA_FUNCTION bool shift_advance(shift_box *box, int last[2], shift_moments moments, int width, int height) {
  if (!moments.total) return false;
  int x = shift_move(box->x, moments.x, moments.total, width), y = shift_move(box->y, moments.y, moments.total, height);
  bool turns_back = (levada_i64)x * last[0] + (levada_i64)y * last[1] < 0;
  box->x.start += turns_back ? x / 2 : x;
  box->y.start += turns_back ? y / 2 : y;
  last[0] = x;
  last[1] = y;
  return !turns_back && (x < -SHIFT_SETTLED || x > SHIFT_SETTLED || y < -SHIFT_SETTLED || y > SHIFT_SETTLED);
}

LEVADA_FUNCTION void shift_write(shift_box box, LEVADA_GLOBAL float *row) {
  row[0] = (float)box.x.start * (1.0f / SHIFT_SUBPIXELS);
  row[1] = (float)box.y.start * (1.0f / SHIFT_SUBPIXELS);
  row[2] = (float)box.x.size * (1.0f / SHIFT_SUBPIXELS);
  row[3] = (float)box.y.size * (1.0f / SHIFT_SUBPIXELS);
}
