#include "workloads/graphs/streams.h"

#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "workloads/convert/task.h"
#include "workloads/flow/flow.h"

#include <string.h>

stream_facts stream_facts_of(const graph_port *port, const stream_facts *given) {
  const levada_actor_type *type = port->actor->type;
  stream_facts facts = {port->shape.dtype, 1, .origin = port->name};
  if (flow_is_reader(type)) {
    const char *path = levada_settings_get(port->actor->settings, "path");
    facts.origin = strcmp(path, "-") == 0 ? "standard input" : path;
    facts.full = type == &flow_read_bytes.type || type == &task_fixed.reader->type;
  }
  if (given && flow_is_transform(type)) facts.origin = given->origin;
  if (type == (port->input ? &task_fixed.writer->type : &task_fixed.transform->type)) {
    facts.dtype = LEVADA_F32;
    facts.full = given && given->full;
  }
  shape_bytes(&(levada_shape){facts.dtype}, &facts.grain_bytes);
  return facts;
}

// A conversion gives each setting to all its actors that declare it, and they count on that.
static levada_status check_agreed(const levada_actor *earlier, const levada_actor *later, levada_error *error) {
  for (const levada_setting *row = later->type->settings; row->name; row++) {
    const char *one = levada_settings_get(earlier->settings, row->name),
               *other = levada_settings_get(later->settings, row->name);
    if (strcmp(row->name, "path") == 0 || strcmp(row->name, "room") == 0 || !flow_declares(earlier->type, row->name) ||
        (one && other ? strcmp(one, other) == 0 : one == other))
      continue;
    return levada_fail(error, LEVADA_INVALID, "%s is %.80s in '%s' but %.80s in '%s': give both the same", row->name,
                       one ? one : "not set", earlier->name, other ? other : "not set", later->name);
  }
  return LEVADA_OK;
}

levada_status stream_check(const graph_port *from, const stream_facts *gives, const graph_port *to,
                           const stream_facts *takes, levada_error *error) {
  const char *given = flow_content_of(from), *taken = flow_content_of(to);
  if (strcmp(given, taken) == 0 && gives->dtype != LEVADA_U8 && takes->dtype != LEVADA_U8) {
    given = dtype_name(gives->dtype);
    taken = dtype_name(takes->dtype);
  }
  if (strcmp(given, taken) != 0)
    return levada_fail(error, LEVADA_INVALID, "'%s' gives %s, but '%s' takes %s", from->name, given, to->name, taken);
  while (strcmp(flow_content_of(from), FLOW_BYTES) != 0) {
    TRY(check_agreed(from->actor, to->actor, error));
    if (flow_is_reader(from->actor->type)) break;
    from = from->actor->ports[0].channel->writer;
  }
  return LEVADA_OK;
}
