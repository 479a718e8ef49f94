# Writes kernel_prefix.h into the including folder's build folder.
# Kernels are compiled with GCC whatever builds the rest, because the checks use its options.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(KERNEL_COMPILER ${CMAKE_CXX_COMPILER})
else()
  find_program(KERNEL_COMPILER g++ REQUIRED)
endif()
find_program(KERNEL_LINKER NAMES ld.gold ld.bfd ld REQUIRED)
execute_process(COMMAND ${KERNEL_COMPILER} --version OUTPUT_VARIABLE compiler_version)
file(READ ${CMAKE_CURRENT_LIST_DIR}/kernel_abi.h kernel_abi)
file(READ ${CMAKE_CURRENT_LIST_DIR}/shim.cuh kernel_shim)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernel_abi.h
                                                               ${CMAKE_CURRENT_LIST_DIR}/shim.cuh)
configure_file(${CMAKE_CURRENT_LIST_DIR}/kernel_prefix.h.in kernel_prefix.h @ONLY)
