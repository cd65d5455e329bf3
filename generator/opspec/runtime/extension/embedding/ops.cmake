# Links the generated ops into a library of your own. It needs CMake 3.16, and does not need opspec.
#
#   include(generated/extension/embedding/ops.cmake)
#   link_generated_ops(my_extension ${Python_EXECUTABLE})
#
# The Python must be the one that has torch and torch_npu. The ops keep their own compiler flags, so the target's C++
# standard, macros and include folders do not reach them.

get_filename_component(_generated_folder "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set_property(GLOBAL PROPERTY OPSPEC_GENERATED_FOLDER "${_generated_folder}")

function(link_generated_ops target python)
  get_property(generated GLOBAL PROPERTY OPSPEC_GENERATED_FOLDER)
  # The ops need g++. Under another name, such as c++, the same program would not share `opspec build`'s cache.
  find_program(OPSPEC_DEFAULT_COMPILER g++)
  get_filename_component(default "${OPSPEC_DEFAULT_COMPILER}" REALPATH)
  get_filename_component(chosen "${CMAKE_CXX_COMPILER}" REALPATH)
  set(compiler g++)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT chosen STREQUAL default)
    set(compiler "${CMAKE_CXX_COMPILER}")
  endif()
  set(command "${CMAKE_COMMAND}" -E env "CXX=${compiler}" "${python}" -B -m extension.embedding)

  execute_process(
    COMMAND ${command} libraries
    WORKING_DIRECTORY "${generated}"
    RESULT_VARIABLE status
    OUTPUT_VARIABLE libraries
    ERROR_VARIABLE reason
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "The generated ops cannot be built: ${reason}")
  endif()
  string(REPLACE "\n" ";" libraries "${libraries}")

  # It runs in every build, and finds out by itself what has changed. The object is replaced only if it differs.
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}_generated_ops/ops.o")
  add_custom_target(${target}_generated_ops
    COMMAND ${command} object "${object}"
    BYPRODUCTS "${object}"
    WORKING_DIRECTORY "${generated}"
    VERBATIM USES_TERMINAL)
  add_dependencies(${target} ${target}_generated_ops)
  # Not target_link_libraries, whose two signatures cannot be mixed on one target.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES "${object}" ${libraries} ${CMAKE_DL_LIBS})
endfunction()
