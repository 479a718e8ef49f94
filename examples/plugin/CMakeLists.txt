cmake_minimum_required(VERSION 3.22)
project(mindcore_example LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
find_package(mindcore CONFIG REQUIRED)

foreach(name device cpu_kernels)
  add_library(${name} MODULE ${name}.cpp)
  target_link_libraries(${name} PRIVATE mindcore::device)
  install(TARGETS ${name} LIBRARY DESTINATION mindcore_example)
endforeach()
