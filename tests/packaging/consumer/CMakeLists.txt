# Programs outside the project, which know only its installed CMake package.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
find_package(ganglion 0.1 REQUIRED)

add_executable(next_word next_word.cpp)
target_link_libraries(next_word PRIVATE ganglion::engine)
add_executable(ask ask.cpp)
target_link_libraries(ask PRIVATE ganglion::client)
