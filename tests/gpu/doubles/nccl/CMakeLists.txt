find_package(Threads REQUIRED)
mindcore_gpu_double(nccl 2 api.cpp communicator.cpp elements.cpp)
target_link_libraries(nccl_double PRIVATE Eigen3::Eigen Threads::Threads)
