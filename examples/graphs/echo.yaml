# A C module's actor and a kernel file: adds an echo to 16-bit sound, and then halves and clips it.
#
#   levada run examples/graphs/echo.yaml --load build/examples/echo.so --set out=echo.npy
levada_graph: 1
parameters:
  in: chirp.raw
  out:
  delay: 400
actors:
  read:
    actor: read-fixed
    settings: {path: $in}
  float:
    actor: fixed-to-float
  echo:
    actor: echo
    settings: {delay: $delay, decay: 0.75}
  softer:
    kernel: louder.cl
    inputs: {in: f32}
    outputs: {out: f32}
    constants: {gain: 0.5}
  write:
    actor: write-float
    settings: {path: $out}
channels:
  - read -> float -> echo -> softer -> write
