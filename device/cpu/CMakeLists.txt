# No fast math: these flags only let the compiler vectorise selects and square roots, and make
# integer overflow wrap. Without contraction, every instruction set rounds alike, except in simd/.
add_compile_options(-fno-math-errno -fno-trapping-math -fwrapv -ffp-contract=off)

file(GLOB sources CONFIGURE_DEPENDS *.cpp native/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(loops|x86_emitter)\\.cpp$")
if(NOT MINDCORE_WITH_ONEDNN)
  list(FILTER sources EXCLUDE REGEX "/onednn_[a-z]*\\.cpp$")
endif()
add_library(mindcore_cpu MODULE ${sources})
mindcore_layer(mindcore_cpu PRIVATE device/cpu)
target_link_libraries(mindcore_cpu PRIVATE mindcore_device_common Eigen3::Eigen OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_definitions(mindcore_cpu PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_options(mindcore_cpu PRIVATE LINKER:--exclude-libs,ALL)
set_source_files_properties(pooling.cpp indexing.cpp generators.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
if(MINDCORE_WITH_ONEDNN)
  target_compile_definitions(mindcore_cpu PRIVATE MC_WITH_ONEDNN)
  target_link_libraries(mindcore_cpu PRIVATE DNNL::dnnl)
endif()

file(GLOB simd_sources CONFIGURE_DEPENDS simd/*.cpp)
set_source_files_properties(${simd_sources} PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# These are linked from the most portable on, so where the standard library's inline functions are
# emitted more than once, the linker keeps the most portable copy.
function(add_instruction_set name)
  add_library(mindcore_cpu_${name} STATIC loops.cpp ${simd_sources})
  mindcore_layer(mindcore_cpu_${name} PRIVATE device/cpu)
  target_link_libraries(mindcore_cpu_${name} PRIVATE mindcore_device_api Eigen3::Eigen)
  target_compile_definitions(mindcore_cpu_${name} PRIVATE MC_ISA=${name} MC_ISA_NAME="${name}" Eigen=Eigen_${name})
  target_compile_options(mindcore_cpu_${name} PRIVATE -fopenmp-simd $<$<CONFIG:Release>:-O3> ${ARGN})
  target_link_libraries(mindcore_cpu PRIVATE mindcore_cpu_${name})
endfunction()

add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(mindcore_cpu PRIVATE native/x86_emitter.cpp)
  target_link_libraries(mindcore_cpu PRIVATE xbyak::xbyak)
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
  # g++ 12 warns about its own AVX-512 headers.
  add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c
                      -mprefer-vector-width=512 -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

install(TARGETS mindcore_cpu LIBRARY DESTINATION mindcore/plugins)
