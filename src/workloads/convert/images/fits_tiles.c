// A tile-compressed image is a table with one row for each tile. CFITSIO's decoders trust the sizes that a tile states,
// so those are checked here first.
#include "engine/base/error.h"
#include "workloads/convert/images/fits_unit.h"
#include "workloads/convert/images/pixels.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

enum { MOST_BAND_BYTES = 256 << 20, HCOMPRESS_HEAD_BYTES = 25, PLIO_HEAD_WORDS = 7, GZIP_STEP_BYTES = 16 << 10 };

typedef enum method { RICE, GZIP, HCOMPRESS, PLIO, UNCOMPRESSED } method;

struct fits_tiles {
  const fits_unit *unit;
  size_t value_bytes;
  LONGLONG sides[FITS_MOST_TILED_AXES]; // Of a tile.
  method method;
  int packed, plain; // The columns COMPRESSED_DATA and UNCOMPRESSED_DATA, or 0.
  bool quantised;
  z_stream gzip;

  // The rows of one plane that one row of tiles covers.
  uint8_t *band;
  uint64_t band_first, band_count;
};

static int find_column(const fits_unit *unit, char *name) {
  int column = 0;
  return cfitsio.ffgcno(unit->file, CASEINSEN, name, &column, &(int){0}) == 0 ? column : 0;
}

static levada_status read_method(fits_tiles *self, levada_error *error) {
  static const struct {
    const char *name;
    method method;
  } known[] = {
      {"RICE_1", RICE}, {"RICE_ONE", RICE},          {"GZIP_1", GZIP}, {"GZIP_2", GZIP}, {"HCOMPRESS_1", HCOMPRESS},
      {"PLIO_1", PLIO}, {"NOCOMPRESS", UNCOMPRESSED}};
  const fits_unit *unit = self->unit;
  char name[FLEN_VALUE] = "";
  TRY(fits_keyword(unit, "ZCMPTYPE", TSTRING, name, NULL, error));
  size_t i = 0;
  while (i < COUNT_OF(known) && strcmp(name, known[i].name) != 0) i++;
  if (i == COUNT_OF(known))
    return fits_refuse(unit, error, "the tile compression '%s' is not known", flow_quote(name, strlen(name)).text);
  self->method = known[i].method;
  self->packed = find_column(unit, "COMPRESSED_DATA");
  self->plain = find_column(unit, "UNCOMPRESSED_DATA");
  char quantiser[FLEN_VALUE] = "";
  TRY(fits_keyword(unit, "ZQUANTIZ", TSTRING, quantiser, NULL, error));
  const bool lossless = strcmp(quantiser, "NONE") == 0, floats = unit->image.stored < 0;
  self->quantised = floats && !lossless && find_column(unit, "ZSCALE");
  if (unit->image.stored == 64 || (lossless && !floats) ||
      (floats && !self->quantised && self->method != GZIP && self->method != UNCOMPRESSED))
    return fits_refuse(unit, error, "CFITSIO cannot unpack these %s tiles of ZBITPIX %d; save the image uncompressed",
                       name, unit->image.stored);
  return LEVADA_OK;
}

static levada_status read_sides(fits_tiles *self, levada_error *error) {
  const fits_unit *unit = self->unit;
  double band_bytes = (double)self->value_bytes;
  for (int i = 0; i < FITS_MOST_TILED_AXES; i++) self->sides[i] = i == 0 ? unit->sizes[0] : 1;
  for (int i = 0; i < unit->axes; i++) {
    char key[FLEN_KEYWORD];
    snprintf(key, sizeof key, "ZTILE%d", i + 1);
    TRY(fits_keyword(unit, key, TLONGLONG, &self->sides[i], NULL, error));
    band_bytes *= (double)(i == 0 ? (LONGLONG)round_up(unit->sizes[0], self->sides[0]) : self->sides[i]);
  }
  if (band_bytes <= MOST_BAND_BYTES) return LEVADA_OK;
  return fits_refuse(unit, error, "the header claims a row of tiles of over %d MiB; unpack the file with funpack first",
                     MOST_BAND_BYTES >> 20);
}

static levada_status prepare(fits_tiles *self, levada_error *error) {
  const fits_unit *unit = self->unit;
  TRY(read_method(self, error));
  TRY(read_sides(self, error));
  int code = 0;
  if (cfitsio.ffpscl(unit->file, 1, 0, &code) > 0) return fits_explain(unit, code, "the tiles", error);
  if (self->method == GZIP && inflateInit2(&self->gzip, MAX_WBITS + 16) != Z_OK) return fail_memory(error, "zlib");
  self->band = malloc(unit->image.width * self->sides[1] * self->value_bytes);
  return self->band ? LEVADA_OK : fail_memory(error, "a row of tiles");
}

levada_status fits_tiles_open(const fits_unit *unit, fits_tiles **out_tiles, levada_error *error) {
  *out_tiles = NULL;
  fits_tiles *self = malloc(sizeof *self);
  if (!self) return fail_memory(error, "tiles");
  *self = (fits_tiles){unit, pixel_stored_bytes(unit->image.stored)};
  levada_status status = prepare(self, error);
  if (status == LEVADA_OK)
    *out_tiles = self;
  else
    fits_tiles_close(self);
  return status;
}

void fits_tiles_close(fits_tiles *self) {
  if (!self) return;
  inflateEnd(&self->gzip);
  free(self->band);
  free(self);
}

static bool read_packed(const fits_tiles *self, LONGLONG row, int type, LONGLONG first, LONGLONG count, void *to) {
  return first >= 0 &&
         cfitsio.ffgcv(self->unit->file, type, self->packed, row, first + 1, count, NULL, to, NULL, &(int){0}) == 0;
}

// tile = 2 bytes of magic, two 32-bit sides, a 32-bit scale, a 64-bit sum, three counts of bit planes, ...
static bool hcompress_is_sound(const fits_tiles *self, LONGLONG row, uint64_t pixels) {
  uint8_t head[HCOMPRESS_HEAD_BYTES];
  uint32_t sides[2];
  if (!read_packed(self, row, TBYTE, 0, sizeof head, head)) return false;
  memcpy(sides, head + 2, sizeof sides);
  const int most_planes = self->value_bytes <= 2 ? 32 : 64;
  return (uint64_t)be32toh(sides[0]) * be32toh(sides[1]) == pixels && head[22] <= most_planes &&
         head[23] <= most_planes && head[24] <= most_planes;
}

// Its length is in word 2 or, if that is not positive, in words 3 and 4. Word 1 is then that of the head.
static bool plio_is_sound(const fits_tiles *self, LONGLONG row, LONGLONG length) {
  short head[PLIO_HEAD_WORDS];
  if (!read_packed(self, row, TSHORT, 0, 3, head)) return false;
  if (head[2] > 0) return head[2] <= length;
  return read_packed(self, row, TSHORT, 0, COUNT_OF(head), head) && head[1] >= 0 && head[4] * 32768 + head[3] <= length;
}

// CFITSIO never returns from a stream that stops short, so each is unpacked here first.
static bool gzip_is_sound(fits_tiles *self, LONGLONG row, LONGLONG length, uint64_t pixels) {
  const bool exact = self->unit->image.stored < 0 && !self->quantised;
  const uint64_t most_bytes = pixels * (exact ? self->value_bytes : 4);
  uint8_t packed[GZIP_STEP_BYTES], unpacked[GZIP_STEP_BYTES];
  z_stream *stream = &self->gzip;
  int outcome = inflateReset(stream);
  stream->avail_in = 0;
  for (LONGLONG done = 0; outcome == Z_OK && stream->total_out <= most_bytes;) {
    if (stream->avail_in == 0 && done < length) {
      stream->next_in = packed;
      stream->avail_in = (uInt)size_min(sizeof packed, length - done);
      if (!read_packed(self, row, TBYTE, done, stream->avail_in, packed)) return false;
      done += stream->avail_in;
    }
    stream->next_out = unpacked;
    stream->avail_out = sizeof unpacked;
    outcome = inflate(stream, Z_NO_FLUSH);
  }
  return outcome == Z_STREAM_END && (exact ? stream->total_out == most_bytes : stream->total_out <= most_bytes);
}

static bool tile_is_sound(fits_tiles *self, LONGLONG row, uint64_t pixels) {
  const fits_unit *unit = self->unit;
  LONGLONG length = 0, offset = 0;
  if (cfitsio.ffgdesll(unit->file, self->packed, row, &length, &offset, &(int){0}) > 0) return false;
  if (length == 0 && self->plain)
    return cfitsio.ffgdesll(unit->file, self->plain, row, &length, &offset, &(int){0}) == 0 &&
           (uint64_t)length == pixels;
  if (length == 0) return true;
  const uint64_t data_bytes = unit->end - unit->data_at;
  if ((uint64_t)offset > data_bytes || (uint64_t)length > data_bytes - offset) return false;
  switch (self->method) {
  case HCOMPRESS: return hcompress_is_sound(self, row, pixels);
  case PLIO: return plio_is_sound(self, row, length);
  case GZIP: return gzip_is_sound(self, row, length, pixels);
  default: return true;
  }
}

// Checks the row of tiles that starts at `corner`, whose coordinates count from 1.
static levada_status check_tiles(fits_tiles *self, const long *corner, levada_error *error) {
  const fits_unit *unit = self->unit;
  uint64_t row = 1, stride = divide_up(unit->sizes[0], self->sides[0]), depth = 1;
  for (int i = 1; i < unit->axes; i++) {
    const uint64_t tile = (corner[i] - 1) / self->sides[i];
    row += tile * stride;
    stride *= divide_up(unit->sizes[i], self->sides[i]);
    depth *= size_min(self->sides[i], unit->sizes[i] - tile * self->sides[i]);
  }
  for (LONGLONG x = 0; x < unit->sizes[0]; x += self->sides[0], row++)
    if (!tile_is_sound(self, (LONGLONG)row, depth * size_min(self->sides[0], unit->sizes[0] - x)))
      return fits_refuse(unit, error, "the compressed tile %" PRIu64 " is damaged, or does not fit the image",
                         row);
  return LEVADA_OK;
}

static void make_big_endian(uint8_t *values, size_t count, size_t bytes) {
  for (size_t i = 0; bytes == 2 && i < count; i++) ((uint16_t *)values)[i] = htobe16(((uint16_t *)values)[i]);
  for (size_t i = 0; bytes == 4 && i < count; i++) ((uint32_t *)values)[i] = htobe32(((uint32_t *)values)[i]);
  for (size_t i = 0; bytes == 8 && i < count; i++) ((uint64_t *)values)[i] = htobe64(((uint64_t *)values)[i]);
}

static levada_status load_band(fits_tiles *self, uint64_t value, levada_error *error) {
  const fits_unit *unit = self->unit;
  const fits_image *image = &unit->image;
  const uint64_t plane = value / image->width / image->height, y = value / image->width % image->height;
  const uint64_t top = y - y % self->sides[1], rows = size_min(self->sides[1], image->height - top);
  long from[FITS_MOST_TILED_AXES] = {1, (long)top + 1}, to[FITS_MOST_TILED_AXES] = {image->width, (long)(top + rows)};
  long steps[FITS_MOST_TILED_AXES] = {1, 1, 1, 1, 1, 1};
  for (uint64_t i = 2, rest = plane; i < (uint64_t)unit->axes; rest /= unit->sizes[i++])
    from[i] = to[i] = (long)(rest % unit->sizes[i]) + 1;
  TRY(check_tiles(self, from, error));

  // Without a value for blanks, CFITSIO leaves infinities and denormal numbers as they are.
  void *blank = !self->quantised ? NULL : image->stored == -32 ? (void *)&(float){NAN} : (void *)&(double){NAN};
  const int type = image->stored == 8     ? TBYTE
                   : image->stored == 16  ? TSHORT
                   : image->stored == 32  ? TINT
                   : image->stored == -32 ? TFLOAT
                                          : TDOUBLE;
  int code = 0;
  if (cfitsio.ffgsv(unit->file, type, from, to, steps, blank, self->band, &(int){0}, &code) > 0)
    return fits_explain(unit, code, "the compressed tiles", error);
  self->band_first = (plane * image->height + top) * image->width;
  self->band_count = rows * image->width;
  make_big_endian(self->band, self->band_count, self->value_bytes);
  return LEVADA_OK;
}

levada_status fits_tiles_values(fits_tiles *self, uint64_t first, size_t count, uint8_t *to, levada_error *error) {
  const bool backwards = self->unit->image.bottom_up;
  for (uint64_t low = first, high = first + count; low < high;) {
    const uint64_t wanted = backwards ? high - 1 : low;
    if (wanted - self->band_first >= self->band_count) TRY(load_band(self, wanted, error));
    const uint64_t start = size_max(low, self->band_first), end = size_min(high, self->band_first + self->band_count);
    memcpy(to + (start - first) * self->value_bytes, self->band + (start - self->band_first) * self->value_bytes,
           (end - start) * self->value_bytes);
    if (backwards)
      high = start;
    else
      low = end;
  }
  return LEVADA_OK;
}
