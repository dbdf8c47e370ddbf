# Protocol buffers: C code is generated from the schemas into generated/NAME.pb-c.{c,h}, by the target `schemas`.
find_program(PROTOC NAMES protoc-c protoc REQUIRED)
find_file(ONNX_SCHEMA onnx/onnx.proto REQUIRED)
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")

# Adds to the named list the C file of each further argument.
function(compile_schemas list_name)
  foreach(schema IN LISTS ARGN)
    get_filename_component(folder "${schema}" DIRECTORY)
    get_filename_component(name "${schema}" NAME_WE)
    add_custom_command(
      OUTPUT "${generated}/${name}.pb-c.c" "${generated}/${name}.pb-c.h"
      COMMAND "${PROTOC}" "--proto_path=${folder}" "--c_out=${generated}" "${schema}"
      DEPENDS "${schema}"
      VERBATIM)
    list(APPEND outputs "${generated}/${name}.pb-c.c")
  endforeach()
  add_custom_target(schemas DEPENDS ${outputs})
  set(${list_name} ${${list_name}} ${outputs} PARENT_SCOPE)
endfunction()
