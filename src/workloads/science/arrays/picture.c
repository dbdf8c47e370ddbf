#include "workloads/science/arrays/picture.h"

array_form picture_form(levada_dtype dtype, picture_size size, bool colour) {
  array_form form = {{dtype}, colour};
  levada_shape *shape = &form.shape;
  if (size.pages != 1) shape->sizes[shape->rank++] = size.pages;
  shape->sizes[shape->rank++] = size.height;
  shape->sizes[shape->rank++] = size.width;
  if (size.channels != 1) shape->sizes[shape->rank++] = size.channels;
  return form;
}

bool picture_measure(const array_form *form, picture_size *out_size) {
  const size_t *sizes = form->shape.sizes, rank = form->shape.rank - form->colour;
  if (form->complex_pairs || rank < 2 || rank > 3 || (form->colour && sizes[rank] != 3)) return false;
  *out_size = (picture_size){rank == 3 ? sizes[0] : 1, sizes[rank - 2], sizes[rank - 1], form->colour ? 3 : 1};
  return shape_elements(&form->shape, 0) && size_max(out_size->height, out_size->width) <= INT32_MAX;
}

levada_status picture_check_claim(const array_reader *reader, picture_size size, double pixel_bytes, double ratio,
                                  levada_error *error) {
  uint64_t file_bytes = input_size(reader->input);
  if (pixel_bytes <= ratio * (double)file_bytes) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "%s is cut off or damaged: it claims %zu x %zu pixels, which its %" PRIu64 " bytes cannot hold",
                     reader->name, size.width, size.height, file_bytes);
}

void pixel_map_use_palette(pixel_map *map) {
  map->kept = 1;
  for (size_t i = 0; i < map->colours; i++)
    if (map->palette[i][0] != map->palette[i][1] || map->palette[i][0] != map->palette[i][2]) map->kept = 3;
}

static void watch(pixel_map *map, const uint8_t *pixel, size_t colour_bytes) {
  if (!map->begun) memcpy(map->first, pixel, colour_bytes + map->sample_bytes);
  map->begun = true;
  map->colour_varies = memcmp(map->first, pixel, colour_bytes) != 0;
  map->alpha_varies |= memcmp(map->first + colour_bytes, pixel + colour_bytes, map->sample_bytes) != 0;
}

levada_status pixel_map_apply(pixel_map *map, const char *name, const uint8_t *from, uint8_t *to, size_t pixels,
                              levada_error *error) {
  size_t kept_bytes = map->kept * map->sample_bytes, stored_bytes = map->stored * map->sample_bytes;
  if (pixel_map_is_plain(map)) {
    memcpy(to, from, pixels * kept_bytes);
    return LEVADA_OK;
  }
  for (size_t i = 0; i < pixels; i++, from += stored_bytes, to += kept_bytes) {
    if (map->colours && *from >= map->colours)
      return levada_fail(error, LEVADA_INVALID, "%s is damaged: a pixel has colour %d of a palette of %zu", name, *from,
                         map->colours);
    const uint8_t *pixel = map->colours ? map->palette[*from] : from;
    if (!map->colour_varies) watch(map, pixel, map->colours ? 3 : kept_bytes);
    if (kept_bytes == 1) // Constant sizes spare the usual cases a call.
      *to = *pixel;
    else if (kept_bytes == 3)
      memcpy(to, pixel, 3);
    else
      memcpy(to, pixel, kept_bytes);
  }
  return LEVADA_OK;
}

levada_status pixel_map_finish(const pixel_map *map, const char *name, levada_error *error) {
  if (map->colour_varies || !map->alpha_varies) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "%s has one colour, and its picture is all in its transparency, which is not read: save its alpha "
                     "channel as a grey picture",
                     name);
}
