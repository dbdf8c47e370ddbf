# Every key of version 1. Later versions must read this file as it is.
levada_graph: 1
parameters:
  colours:
  shades: shades.bin
  out: ~
  weight: 3
actors:
  colours: {actor: read, settings: {path: $colours}}
  shades: {actor: read, settings: {path: $shades, gzip: false}}
  mix:
    kernel: mix.cl
    function: blend
    inputs: {shade: i16, colour: "u8[3]"}
    outputs: {sum: i32, swapped: "u8[3]"}
    constants: {weight: $weight, OFFSET: -7}
  sums: {actor: write, settings: {path: "${out}_sums$$"}}
  swapped: {actor: write, settings: {path: $out.rgb}}
channels:
  - colours -> mix.colour
  - shades.out -> mix.shade
  - mix.sum -> sums.in
  - mix.swapped -> swapped
