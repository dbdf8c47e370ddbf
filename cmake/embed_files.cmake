# Adds to the named list a generated C file for each further argument. See embed.cmake.
function(embed_files list_name)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake")
  foreach(text IN LISTS ARGN)
    get_filename_component(name "${text}" NAME)
    set(output "${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.c")
    add_custom_command(
      OUTPUT "${output}"
      COMMAND "${CMAKE_COMMAND}" "-DINPUT=${text}" "-DOUTPUT=${output}" -P "${script}"
      DEPENDS "${text}" "${script}"
      VERBATIM)
    list(APPEND ${list_name} "${output}")
  endforeach()
  set(${list_name} "${${list_name}}" PARENT_SCOPE)
endfunction()
