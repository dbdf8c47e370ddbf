// Finds the files of a network's classes. Each is read once, so a hierarchy is measured before it is unfolded.
#include "engine/base/sizes.h"
#include "engine/graph/graph.h"
#include "workloads/cal/network/xdf.h"

enum { MOST_LEVELS = 64, SHOWN_ROOTS = 4 };

typedef struct linker {
  cal_compiler *c;
  xdf_network *known;
  size_t depth;
} linker;

static void refuse_missing(cal_compiler *c, const xdf_instance *instance) {
  const char *roots = "";
  for (size_t r = 0; r < size_min(c->root_count, SHOWN_ROOTS); r++)
    roots = cal_format(c, "%s%s%s", roots, r ? ", " : "", c->roots[r]);
  cal_error(c, instance->class_place, "there is no actor or network '%.120s' under %.350s%s: add its root with -I",
            instance->class_name, roots, c->root_count > SHOWN_ROOTS ? " and the other roots" : "");
}

static cal_file *find(cal_compiler *c, const xdf_instance *instance, const char *suffix, const char *upper_suffix) {
  cal_file *file = cal_find(c, instance->class_name, suffix, instance->class_place);
  return file ? file : cal_find(c, instance->class_name, upper_suffix, instance->class_place);
}

static xdf_network *network_of(linker *in, cal_file *file) {
  for (xdf_network *known = in->known; known; known = known->older)
    if (known->file == file) return known;
  xdf_network *network = file->broken ? NULL : xdf_read(in->c, file);
  file->broken = !network;
  if (!network) return NULL;
  network->older = in->known;
  return in->known = network;
}

static void link_network(linker *in, xdf_network *network);

static void link_instance(linker *in, xdf_instance *instance) {
  cal_compiler *c = in->c;
  instance->actor = find(c, instance, ".cal", ".CAL");
  if (instance->actor) return;
  cal_file *file = find(c, instance, ".xdf", ".XDF");
  if (!file) refuse_missing(c, instance);
  xdf_network *inner = file ? network_of(in, file) : NULL;
  if (!inner) return;
  if (inner->linked == CAL_UNDER_WAY) {
    cal_error(c, instance->class_place, "the network '%.120s' holds an instance of itself", instance->class_name);
    return;
  }
  if (++in->depth + inner->height > MOST_LEVELS)
    cal_fatal(c, instance->class_place, "networks are nested over %d deep", MOST_LEVELS);
  if (inner->linked == CAL_UNTOUCHED) link_network(in, inner);
  in->depth--;
  instance->network = inner;
}

static void link_network(linker *in, xdf_network *network) {
  network->linked = CAL_UNDER_WAY;
  for (size_t i = 0; i < network->instance_count; i++) {
    xdf_instance *instance = &network->instances[i];
    if (instance->class_name) link_instance(in, instance);
    network->actors += instance->network ? instance->network->actors : 1;
    if (instance->network) network->height = size_max(network->height, instance->network->height + 1);
    if (network->actors > GRAPH_MAX_ACTORS)
      cal_fatal(in->c, instance->place, "with '%.80s' the network has %zu actors: expected at most %d", instance->id,
                network->actors, GRAPH_MAX_ACTORS);
  }
  network->linked = CAL_DONE;
}

void xdf_link(cal_compiler *c, xdf_network *top) { link_network(&(linker){c, top}, top); }
