// FASTA to 2bit, and back.
#include "workloads/convert/genome/twobit_file.h"
#include "workloads/convert/task.h"

// A header comes first, and all is text. Binary data starts with '>' too often for that alone to decide.
static bool is_fasta(const uint8_t *start, size_t size_bytes) {
  bool began = false, in_header = false;
  for (size_t i = 0; i < size_bytes; i++) {
    uint8_t byte = start[i];
    if (byte == '\n' || byte == '\r') in_header = false;
    if (byte == ' ' || (byte >= '\t' && byte <= '\r')) continue;
    if (byte == '>') began = in_header = true;
    // NCBI parts the titles of one header by byte 1.
    if (!began || (in_header ? byte < ' ' && byte != 1 : byte < ' ' || byte > '~')) return false;
  }
  return began;
}

#define FASTA_ENDINGS ".fa|.fasta|.fna|.fas|.ffn|.fsa"

const convert_task task_fasta = {.from = "fasta",
                                 .to = "2bit",
                                 .from_endings = FASTA_ENDINGS,
                                 .to_endings = ".2bit",
                                 .reader = &genome_read_fasta,
                                 .transform = &genome_pack,
                                 .writer = &genome_write_twobit,
                                 .recognise = is_fasta,
                                 .make_sample = genome_sample_fasta};

const convert_task task_twobit = {.from = "2bit",
                                  .to = "fasta",
                                  .from_endings = ".2bit",
                                  .to_endings = FASTA_ENDINGS,
                                  .reader = &genome_read_twobit,
                                  .transform = &genome_unpack,
                                  .writer = &flow_write_bytes,
                                  .recognise = twobit_has_signature,
                                  .make_sample = genome_sample_twobit};
