# Catalogue actors only: reads fixed-point samples once, and writes them both as .npy and as raw float32.
#
#   levada run examples/graphs/samples.yaml --set out=chirp
levada_graph: 1
parameters:
  in: chirp.raw
  out:
  bits: 16
  fraction: 15
actors:
  read:
    actor: read-fixed
    settings: {path: $in, bits: $bits}
  float:
    actor: fixed-to-float
    settings: {bits: $bits, fraction: $fraction}
  npy:
    actor: write-float
    settings: {path: $out.npy}
  raw:
    actor: write
    settings: {path: $out.f32}
channels:
  - read -> float -> npy
  - float -> raw
