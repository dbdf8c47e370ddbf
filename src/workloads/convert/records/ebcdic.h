#ifndef LEVADA_CONVERT_EBCDIC_H
#define LEVADA_CONVERT_EBCDIC_H

#include "workloads/flow/actors.h"

// It takes plain bytes, so that the reader is needed only for records.
extern const flow_transform ebcdic_to_text;

#endif
