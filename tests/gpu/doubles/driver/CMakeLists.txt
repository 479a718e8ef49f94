include(kernel_prefix.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
mindcore_gpu_double(cuda 1 ${sources})
target_include_directories(cuda_double PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# Kernels reach the maths library through this one.
target_link_options(cuda_double PRIVATE LINKER:--no-as-needed)
target_link_libraries(cuda_double PRIVATE m)
