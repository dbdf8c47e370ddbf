// An XML file as a tree of elements. Text and comments are left out.
#ifndef LEVADA_CAL_XML_H
#define LEVADA_CAL_XML_H

#include "workloads/cal/compiler.h"

typedef struct xml_element {
  const char *name;
  cal_place place;
  const char **attributes; // Names and values in turn, up to a null.
  struct xml_element *parent, *first, *last, *next;
} xml_element;

// The root. On failure it is null, and `*out_fault` says what is wrong at `*out_place`; nothing is reported.
const xml_element *xml_read(cal_compiler *c, const cal_file *file, const char **out_fault, cal_place *out_place);

// Null if there is none.
const char *xml_attribute(const xml_element *element, const char *name);
const xml_element *xml_child(const xml_element *element, const char *name);

bool xml_is(const xml_element *element, const char *name);

// Whether it has the attribute, with that value.
bool xml_says(const xml_element *element, const char *name, const char *value);

// Where an attribute's value starts, or else the element.
cal_place xml_place(const xml_element *element, const char *name);

#endif
