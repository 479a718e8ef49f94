file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mindcore_musa MODULE ${sources})
mindcore_layer(mindcore_musa PRIVATE device/musa)
# The first two call each other: the kernels that are made of copies use the runtime's regions.
target_link_libraries(mindcore_musa PRIVATE mindcore_simt mindcore_device_common mindcore_simt
                                            ${CMAKE_DL_LIBS})
target_link_options(mindcore_musa PRIVATE LINKER:--exclude-libs,ALL
                    $<$<NOT:$<BOOL:${MINDCORE_ASAN}>>:LINKER:--no-undefined>)
install(TARGETS mindcore_musa LIBRARY DESTINATION mindcore/plugins)
