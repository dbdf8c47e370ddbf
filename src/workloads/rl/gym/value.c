#include "workloads/rl/gym/value.h"

#include "engine/base/error.h"

#include <jansson.h>
#include <string.h>

// YAML also takes U+007F to U+009F only when they are escaped.
void gym_append_string(const char *words, text *out) {
  text_append(out, "\"");
  for (const unsigned char *at = (const unsigned char *)words; *at; at++) {
    if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F)
      text_append(out, "\\u%04x", *++at);
    else if (*at < ' ' || *at == 0x7F)
      text_append(out, "\\u%04x", *at);
    else
      text_append(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
  }
  text_append(out, "\"");
}

// The digits stay as they were typed. A float gets the point and the exponent's sign that YAML 1.1 needs.
static bool append_number(const char *word, text *out) {
  static const char digits[] = "0123456789";
  double number = 0;
  if (!text_to_number(word, &number)) return false;
  const char *whole = word + strspn(word, "+-");
  whole += strspn(whole, "0");
  int whole_length = (int)strspn(whole, digits);
  text_append(out, "%s%s%.*s", *word == '-' ? "-" : "", whole_length ? "" : "0", whole_length, whole);
  if (!whole[whole_length]) return true;
  const char *fraction = whole + whole_length + (whole[whole_length] == '.');
  int fraction_length = (int)strspn(fraction, digits);
  text_append(out, ".%s%.*s", fraction_length ? "" : "0", fraction_length, fraction);
  const char *exponent = fraction + fraction_length;
  if (*exponent++) text_append(out, "e%s%s", strchr("+-", *exponent) ? "" : "+", exponent);
  return true;
}

static bool append_bare(const literal *value, text *out) {
  static const char *const words[][2] = {{"true", "true"},
                                         {"false", "false"},
                                         {"none", "null"},
                                         {"inf|.inf|1.0e+999", "1.0e+999"},
                                         {"-inf|-.inf|-1.0e+999", "-1.0e+999"}};
  for (size_t i = 0; i < COUNT_OF(words); i++) {
    if (!literal_is(value, words[i][0])) continue;
    text_append(out, "%s", words[i][1]);
    return true;
  }
  return append_number(value->word, out);
}

void gym_append_value(const literal *value, text *out) {
  if (value->kind == LITERAL_WORD) {
    if (value->quoted || !append_bare(value, out)) gym_append_string(value->word, out);
    return;
  }
  const char *brackets = value->kind == LITERAL_MAP ? "{}" : "[]", *gap = "";
  text_append(out, "%c", brackets[0]);
  for (const literal *item = value->first; item; item = item->next, gap = ", ") {
    text_append(out, "%s", gap);
    if (item->key) gym_append_string(item->key, out);
    if (item->key) text_append(out, ": ");
    gym_append_value(item, out);
  }
  text_append(out, "%c", brackets[1]);
}

levada_status gym_check_text(const text *json, const char *key, levada_error *error) {
  if (json->failed) return fail_memory(error, key);
  json_t *checked = json_string(json->data);
  if (!checked) return levada_fail(error, LEVADA_INVALID, "%.80s is not UTF-8 text, so Python could not take it", key);
  json_decref(checked);
  return LEVADA_OK;
}
