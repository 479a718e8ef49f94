file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mindcore_ascend MODULE ${sources})
mindcore_layer(mindcore_ascend PRIVATE device/ascend)
target_link_libraries(mindcore_ascend PRIVATE mindcore_device_common ${CMAKE_DL_LIBS})
target_link_options(mindcore_ascend PRIVATE LINKER:--exclude-libs,ALL
                    $<$<NOT:$<BOOL:${MINDCORE_ASAN}>>:LINKER:--no-undefined>)
install(TARGETS mindcore_ascend LIBRARY DESTINATION mindcore/plugins)
