# The Python package. The build folder gets an importable copy in python/, made of links.
# FindPython would run the interpreter at each configuration, and so fail a build of C alone once it has been removed.
find_program(Python_EXECUTABLE python3 REQUIRED)

set(site "${PROJECT_BINARY_DIR}/python")
set(binding "${site}/levada/_ffi.py")
set(binding_headers include/levada/status.h include/levada/settings.h include/levada/tensors.h
                    include/levada/flow.h src/workloads/rl/driven/driven.h src/workloads/science/frame/lent.h)
add_custom_command(
  OUTPUT "${binding}"
  COMMAND "${Python_EXECUTABLE}" scripts/make_binding.py "${binding}" ${binding_headers}
  COMMAND "${CMAKE_COMMAND}" -E touch "${binding}" # cffi leaves a file alone if its text would not change.
  DEPENDS scripts/make_binding.py ${binding_headers}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  VERBATIM)
add_custom_target(levada_python ALL DEPENDS "${binding}")
add_dependencies(levada_python levada levada_cli)

# A module that was moved or removed leaves its link behind.
file(GLOB_RECURSE links "${site}/*")
foreach(link IN LISTS links)
  if(NOT EXISTS "${link}")
    file(REMOVE "${link}")
  endif()
endforeach()

file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/python"
     python/levada/*.py python/levada/*.pyi)
list(APPEND package_files levada/py.typed)
foreach(name IN LISTS package_files)
  get_filename_component(folder "${site}/${name}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/${name}" "${site}/${name}" SYMBOLIC)
endforeach()
file(CREATE_LINK ../../liblevada.so.0 "${site}/levada/liblevada.so.0" SYMBOLIC)
file(CREATE_LINK ../../levada "${site}/levada/levada" SYMBOLIC)
