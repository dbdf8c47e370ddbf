#include "engine/graph/travel.h"

#include "engine/graph/catalogue.h"
#include "engine/graph/graph.h"

static const char travel_kind[] = "travelling actor";

void actor_set_travel(levada_actor *actor, const actor_travel *travel) { actor->travel = travel; }

levada_status catalogue_add_travel(levada_catalogue *catalogue, const actor_travel *travel, levada_error *error) {
  return catalogue_add(catalogue, travel_kind, travel->name, travel, error);
}

levada_status catalogue_find_travel(const levada_catalogue *catalogue, const char *name,
                                    const actor_travel **out_travel, levada_error *error) {
  const void *item = NULL;
  levada_status status = catalogue_find(catalogue, travel_kind, name, &item, error);
  *out_travel = item;
  return status;
}
