# Builds the test programs from a packaged library, as a user's project would.
cmake_minimum_required(VERSION 3.16)
project(pulse_tests C)

find_package(Pulse REQUIRED CONFIG)
option(SANITIZE "Use the address and undefined-behaviour sanitizers" OFF)

if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wpedantic -Werror)
endif()
if(SANITIZE)
  add_compile_options(-g -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# One program for each way to link.
add_executable(client client.c)
target_link_libraries(client Pulse::shared)
add_executable(cluster cluster.c)
target_link_libraries(cluster Pulse::static)
