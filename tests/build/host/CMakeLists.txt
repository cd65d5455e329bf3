cmake_minimum_required(VERSION 3.16)
project(host CXX)

# None of these may reach the generated sources.
set(CMAKE_CXX_STANDARD 14)
add_compile_definitions(EXEC_NPU_CMD=mine)

add_library(host MODULE host.cpp)
set_target_properties(host PROPERTIES PREFIX "" OUTPUT_NAME _C LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/site/team")
target_link_libraries(host m)

include("${GENERATED}/extension/embedding/ops.cmake")
link_generated_ops(host "${PYTHON}")
