# Stand-ins for CANN's libraries, laid out as CANN is. Tests select them with ASCEND_HOME_PATH.
# They share no declaration with the plugin.
add_custom_target(ascend_doubles)

function(mindcore_ascend_double name)
  cmake_parse_arguments(PARSE_ARGV 1 double "" "" "SOURCES;NEEDS")
  add_library(${name}_double SHARED ${double_SOURCES})
  set_target_properties(
    ${name}_double PROPERTIES OUTPUT_NAME ${name} CXX_VISIBILITY_PRESET default BUILD_RPATH_USE_ORIGIN ON
                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/ascend_doubles/lib64)
  target_compile_options(${name}_double PRIVATE -O1)
  target_link_libraries(${name}_double PRIVATE ${double_NEEDS})
  target_link_options(${name}_double PRIVATE LINKER:--no-undefined)
  add_dependencies(ascend_doubles ${name}_double)
endfunction()

mindcore_ascend_double(ascendcl SOURCES runtime.cpp)
mindcore_ascend_double(nnopbase SOURCES arguments.cpp numbers.cpp NEEDS ascendcl_double Eigen3::Eigen)
mindcore_ascend_double(opapi SOURCES elementwise.cpp structure.cpp products.cpp networks.cpp
                       NEEDS ascendcl_double nnopbase_double)
mindcore_ascend_double(hccl SOURCES hccl.cpp NEEDS ascendcl_double nnopbase_double)
