# A stand-in for the MUSA SDK, laid out as one. Tests select it with MUSA_HOME.
#
# Streams, memory, kernels and their checks are those of the GPU's doubles, built here against
# cuda_names/ in place of NVIDIA's headers. The files of this folder add MUSA's names and rules.
set(shared ${PROJECT_SOURCE_DIR}/tests/gpu/doubles)
set(sdk ${PROJECT_BINARY_DIR}/musa_doubles)
find_package(Threads REQUIRED)
include(${shared}/driver/kernel_prefix.cmake)

add_custom_target(musa_doubles ALL)

function(mindcore_musa_double target file)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file FILENAME name)
  set_target_properties(
    ${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} SUFFIX ""
                         LIBRARY_OUTPUT_DIRECTORY ${sdk}/${folder}
                         RUNTIME_OUTPUT_DIRECTORY ${sdk}/${folder})
  target_include_directories(${target} PRIVATE cuda_names ${shared})
  target_link_libraries(${target} PRIVATE ${ARGN})
  # Without the new tags, the run path comes before an LD_LIBRARY_PATH that has NVIDIA's driver.
  target_link_options(${target} PRIVATE LINKER:--no-undefined,-Bsymbolic-functions,--disable-new-dtags)
  add_dependencies(musa_doubles ${target})
endfunction()

# Kernels that were compiled for the host need a library of this name, and both vendors' doubles
# share their cache.
file(GLOB sources CONFIGURE_DEPENDS ${shared}/driver/*.cpp)
list(FILTER sources EXCLUDE REGEX "graph_api.cpp$")
add_library(musa_machinery SHARED ${sources})
mindcore_musa_double(musa_machinery machinery/libcuda.so.1 m ${CMAKE_DL_LIBS})
target_include_directories(musa_machinery PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(musa_machinery PRIVATE LINKER:--no-as-needed)

add_library(musa_double SHARED driver.cpp)
mindcore_musa_double(musa_double lib/libmusa.so.1 musa_machinery)

add_library(mtrtc_double SHARED mtrtc.cpp compiling.cpp)
mindcore_musa_double(mtrtc_double lib/libmtrtc.so musa_machinery)

add_executable(mcc_double mcc.cpp compiling.cpp)
mindcore_musa_double(mcc_double bin/mcc musa_machinery)

add_library(mublas_double SHARED mublas.cpp ${shared}/cublaslt/arithmetic.cpp)
mindcore_musa_double(mublas_double lib/libmublas.so.1 musa_machinery Eigen3::Eigen)

# MCCL is NCCL under other names.
file(GLOB sources CONFIGURE_DEPENDS ${shared}/nccl/*.cpp)
add_library(mccl_double SHARED ${sources})
mindcore_musa_double(mccl_double lib/libmccl.so.2 musa_machinery Eigen3::Eigen Threads::Threads)
foreach(name GetErrorString GetUniqueId CommInitRank CommDestroy CommGetAsyncError AllReduce
             ReduceScatter AllGather Broadcast Send Recv GroupStart GroupEnd)
  target_compile_definitions(mccl_double PRIVATE nccl${name}=mccl${name})
endforeach()
