// A field that is not the batch's has a home in the learner's buffer, [batch][width], which the network reads or
// writes.
typedef struct cnn_places {
  levada_u64 homes;
  int batch_size, batch_width;
  int plain;              // Where the fields that are not pictures start in a batch's row.
  int first_home, fields; // The first field that has a home, and the number of all.
  int gradient;           // The field.
} cnn_places;

LEVADA_FUNCTION levada_u64 cnn_home(cnn_places places, const nn_sample *sample, int field, int index) {
  return places.homes + (levada_u64)sample->starts[field] * places.batch_size +
         (levada_u64)index * NN_WIDTH(sample, field);
}

LEVADA_FUNCTION void cnn_load_sample(cnn_places places, LEVADA_GLOBAL const float *memory,
                                     LEVADA_GLOBAL const float *token, int index, const nn_sample *sample) {
  LEVADA_GLOBAL const float *row = token + NN_HEADER_FLOATS + (levada_u64)index * places.batch_width + places.plain;
  for (int i = 0; i < sample->starts[places.first_home]; i++) sample->values[i] = row[i];
  for (int field = places.first_home; field < places.fields; field++)
    for (int i = 0; i < NN_WIDTH(sample, field); i++)
      NN_AT(sample, field, i) = memory[cnn_home(places, sample, field, index) + i];
}

LEVADA_FUNCTION void cnn_store_gradient(cnn_places places, LEVADA_GLOBAL float *memory, int index,
                                        const nn_sample *sample) {
  for (int i = 0; i < NN_WIDTH(sample, places.gradient); i++)
    memory[cnn_home(places, sample, places.gradient, index) + i] = NN_AT(sample, places.gradient, i);
}
