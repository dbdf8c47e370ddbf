# The Python package. The build folder gets an importable copy in python/, made of links.
find_package(Python REQUIRED COMPONENTS Interpreter)

set(package "${PROJECT_BINARY_DIR}/python/levada")
set(binding_headers include/levada/status.h include/levada/settings.h include/levada/tensors.h
                    src/workloads/rl/driven/driven.h)
file(MAKE_DIRECTORY "${package}")
add_custom_command(
  OUTPUT "${package}/_ffi.py"
  COMMAND Python::Interpreter scripts/make_binding.py "${package}/_ffi.py" ${binding_headers}
  COMMAND "${CMAKE_COMMAND}" -E touch "${package}/_ffi.py"
  DEPENDS scripts/make_binding.py ${binding_headers}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  VERBATIM)
add_custom_target(levada_python ALL DEPENDS "${package}/_ffi.py" levada)

file(GLOB package_files CONFIGURE_DEPENDS python/levada/*.py)
foreach(path IN LISTS package_files)
  get_filename_component(name "${path}" NAME)
  file(CREATE_LINK "${path}" "${package}/${name}" SYMBOLIC)
endforeach()
file(CREATE_LINK ../../liblevada.so.0 "${package}/liblevada.so.0" SYMBOLIC)
