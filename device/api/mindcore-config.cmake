# What find_package(mindcore) reads, from the wheel. A plugin links to mindcore::device, which is
# only the header mindcore_device.h.
if(NOT TARGET mindcore::device)
  get_filename_component(mindcore_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
  add_library(mindcore::device INTERFACE IMPORTED)
  set_target_properties(mindcore::device PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${mindcore_INCLUDE_DIR}")
endif()
