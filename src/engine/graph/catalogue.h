// Named items of any kind. A workload keeps its own kinds here, under a word that also appears in messages.
#ifndef LEVADA_GRAPH_CATALOGUE_H
#define LEVADA_GRAPH_CATALOGUE_H

#include <levada/catalogue.h>

levada_status catalogue_create_empty(levada_catalogue **out_catalogue, levada_error *error);

// Nothing is copied: `kind`, `name` and `item` must outlive the catalogue.
levada_status catalogue_add(levada_catalogue *catalogue, const char *kind, const char *name, const void *item,
                            levada_error *error);

// Adds a built-in actor whose name users' modules may already have. Such a module's actor then takes its place.
levada_status catalogue_offer_actor(levada_catalogue *catalogue, const levada_actor_type *type, levada_error *error);

// Item number `index` of `kind`; null past the last.
const void *catalogue_at(const levada_catalogue *catalogue, const char *kind, size_t index);

levada_status catalogue_find(const levada_catalogue *catalogue, const char *kind, const char *name,
                             const void **out_item, levada_error *error);

#endif
