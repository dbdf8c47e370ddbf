#include "engine/device/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_find(void *handle, const char *name, void *slot) {
  void *address = dlsym(handle, name);
  memcpy(slot, &address, sizeof address);
  return address != NULL;
}

levada_status library_open(const char *what, const char *const *paths, const library_symbol *symbols, size_t count,
                           void *table, void **out_handle, levada_error *error) {
  *out_handle = NULL;
  void *handle = NULL;
  levada_error first = {0};
  for (; *paths && !handle; paths++) {
    handle = dlopen(*paths, RTLD_NOW | RTLD_LOCAL);
    if (!handle && first.status == LEVADA_OK)
      levada_fail(&first, LEVADA_DEVICE, "cannot load %s (%s)", what, dlerror());
  }
  if (!handle) return library_outcome(&first, error);
  for (size_t i = 0; i < count; i++)
    if (!library_find(handle, symbols[i].name, (char *)table + symbols[i].offset_bytes))
      return levada_fail(error, LEVADA_DEVICE, "%s is too old: %s lacks %s", what, paths[-1], symbols[i].name);
  *out_handle = handle;
  return LEVADA_OK;
}

bool library_is_missing(const levada_error *cause) { return strstr(cause->message, "cannot load ") != NULL; }
