// Finds source roots from a file's place: its project's .classpath, and the folders that its names imply.
#include "workloads/cal/network/network.h"
#include "workloads/cal/network/xml.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FOUND_ROOTS = 256, MOST_TRIED_CLASSES = 4096 };

// Folders are absolute and free of links, with no slash at the end: the top of the tree is "".
typedef struct finder {
  cal_compiler *c;
  const char *working_folder; // May be null.
  const char **projects;
  size_t project_count, given_count;
} finder;

static bool is_a(const char *path, mode_t kind) {
  struct stat about;
  return stat(path, &about) == 0 && (about.st_mode & S_IFMT) == kind;
}

// Null if there is nothing there.
static const char *resolve(cal_compiler *c, const char *path) {
  char real[PATH_MAX];
  return realpath(path, real) ? cal_format(c, "%s", real[1] ? real : "") : NULL;
}

// Null above the top.
static const char *parent_of(cal_compiler *c, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? cal_format(c, "%.*s", (int)(slash - path), path) : NULL;
}

// As messages show it.
static const char *shorten(const finder *in, const char *path) {
  size_t length = in->working_folder ? strlen(in->working_folder) : 0;
  if (!length || strncmp(path, in->working_folder, length) != 0) return *path ? path : "/";
  return !path[length] ? "." : path[length] == '/' ? path + length + 1 : path;
}

static bool holds(const char *const *list, size_t count, const char *path) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(list[i], path) == 0) return true;
  return false;
}

static void add_root(finder *in, const char *folder) {
  cal_compiler *c = in->c;
  const char *root = shorten(in, folder);
  if (c->root_count < in->given_count + MOST_FOUND_ROOTS && !holds(c->roots, c->root_count, root))
    CAL_PUSH(c, c->roots, c->root_count) = root;
}

static const char *classpath_of(const finder *in, const char *folder) {
  const char *path = shorten(in, cal_format(in->c, "%s/.classpath", folder));
  return is_a(path, S_IFREG) ? path : NULL;
}

// Eclipse knows a project by its name alone, so it may also lie beside a folder that holds this one.
static const char *find_project(const finder *in, const char *folder, const char *name) {
  while ((folder = parent_of(in->c, folder))) {
    const char *found = resolve(in->c, cal_format(in->c, "%s%s", folder, name));
    if (found && classpath_of(in, found)) return found;
  }
  return NULL;
}

// An entry "/Name" stands for the roots of another project. A broken .classpath costs only its roots.
static void add_project(finder *in, const char *folder) {
  cal_compiler *c = in->c;
  const char *path = classpath_of(in, folder), *fault = NULL;
  if (!path || in->project_count == MOST_FOUND_ROOTS || holds(in->projects, in->project_count, folder)) return;
  CAL_PUSH(c, in->projects, in->project_count) = folder;
  cal_place place = {0};
  const cal_file *file = access(path, R_OK) == 0 ? cal_open(c, path, place) : NULL;
  const xml_element *root = file ? xml_read(c, file, &fault, &place) : NULL;
  if (fault) cal_warn(c, place, "%s; its roots are not used", fault);
  for (const xml_element *entry = root ? root->first : NULL; entry; entry = entry->next) {
    const char *name = xml_attribute(entry, "path");
    if (!xml_is(entry, "classpathentry") || !xml_says(entry, "kind", "src") || !name) continue;
    const char *found =
        *name == '/' ? find_project(in, folder, name) : resolve(c, cal_format(c, "%s/%s", folder, name));
    if (found && *name == '/') add_project(in, found);
    if (found && *name != '/') add_root(in, found);
    if (!found && *name == '/')
      cal_warn(c, xml_place(entry, "path"),
               "there is no project '%.80s' with a .classpath beside this one: add its roots with -I", name + 1);
  }
}

static const char *as_path(cal_compiler *c, const char *qualified) {
  char *path = (char *)cal_format(c, "%s", qualified);
  for (char *dot = path; (dot = strchr(dot, '.'));) *dot = '/';
  return path;
}

static bool has_class(const char *root, const char *relative) {
  static const char *const suffixes[] = {"cal", "xdf", "CAL", "XDF", NULL};
  char path[PATH_MAX];
  for (const char *const *suffix = suffixes; *suffix; suffix++)
    if (snprintf(path, sizeof path, "%s/%s.%s", root, relative, *suffix) < PATH_MAX && is_a(path, S_IFREG)) return true;
  return false;
}

// The nearest folder above the network that has the class, if no root has it yet.
static void add_root_of_class(finder *in, const char *folder, const char *qualified) {
  const char *relative = as_path(in->c, qualified);
  for (size_t r = 0; r < in->c->root_count; r++)
    if (has_class(in->c->roots[r], relative)) return;
  while (folder && !has_class(folder, relative)) folder = parent_of(in->c, folder);
  if (folder) add_root(in, folder);
}

static void add_roots_of_classes(finder *in, const cal_file *file, const char *folder) {
  const char *fault = NULL;
  cal_place place;
  const xml_element *root = xml_read(in->c, file, &fault, &place);
  size_t tried = 0;
  for (const xml_element *at = root ? root->first : NULL; at && tried < MOST_TRIED_CLASSES; at = at->next) {
    const xml_element *class = xml_child(at, "Class");
    const char *name = class ? xml_attribute(class, "name") : NULL;
    if (name) add_root_of_class(in, folder, name);
    tried += name != NULL;
  }
}

static void add_root_of_package(finder *in, const cal_file *file, const char *folder) {
  const char *inside = cal_format(in->c, "/%s", as_path(in->c, cal_package_of(in->c, file)));
  size_t length = strlen(folder), inside_length = strlen(inside);
  if (length >= inside_length && strcmp(folder + length - inside_length, inside) == 0)
    add_root(in, cal_format(in->c, "%.*s", (int)(length - inside_length), folder));
}

void cal_set_roots(cal_compiler *c, const cal_file *file, const char *const *given, size_t given_count) {
  finder in = {c, resolve(c, "."), .given_count = given_count};
  for (size_t r = 0; r < given_count; r++) {
    if (!is_a(given[r], S_IFDIR)) cal_error(c, (cal_place){0}, "the root '%.400s' is not a folder", given[r]);
    size_t length = strlen(given[r]);
    while (length > 1 && given[r][length - 1] == '/') length--;
    const char *root = cal_format(c, "%.*s", (int)length, given[r]);
    CAL_PUSH(c, c->roots, c->root_count) = root;
  }
  const char *path = resolve(c, file->path), *folder = path ? parent_of(c, path) : in.working_folder;
  if (!folder) return;
  const char *project = folder;
  while (project && !classpath_of(&in, project)) project = parent_of(c, project);
  if (project) add_project(&in, project);
  if (cal_is_actor_path(file->path))
    add_root_of_package(&in, file, folder);
  else
    add_roots_of_classes(&in, file, folder);
  if (!project || !c->root_count) add_root(&in, folder);
}
