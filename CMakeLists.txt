# The C++ tests and tools. The Makefile builds the extension itself.
cmake_minimum_required(VERSION 3.22)
project(idempotency_tests CXX)

option(SANITIZE "Build the core and its unit tests under ASan and UBSan" OFF)
option(WERROR "Treat warnings as errors" OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set_property(GLOBAL PROPERTY RULE_MESSAGES OFF)
set(CMAKE_TARGET_MESSAGES OFF)

file(STRINGS src/compile_flags.txt shared_flags)
add_compile_options(${shared_flags} -O1 $<$<BOOL:${WERROR}>:-Werror>)

find_package(Boost REQUIRED COMPONENTS unit_test_framework)
find_package(OpenSSL 3 REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
find_path(LIBPQ_INCLUDE libpq-fe.h PATH_SUFFIXES postgresql REQUIRED)
find_library(LIBCSV csv REQUIRED)
find_library(LIBPQ pq REQUIRED)

# A target made of every source file in one folder.
function(add_folder kind name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  cmake_language(CALL add_${kind} ${name} ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_folder(library core src/core OpenSSL::Crypto simdjson::simdjson ${LIBCSV})
target_include_directories(core PUBLIC src)
if(SANITIZE)
  target_compile_options(core PUBLIC -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  target_link_options(core PUBLIC -fsanitize=address,undefined)
endif()

add_folder(library support test/support ${LIBPQ} Threads::Threads)
target_include_directories(support PUBLIC test)
target_include_directories(support SYSTEM PUBLIC ${LIBPQ_INCLUDE})
target_compile_definitions(support PUBLIC PROJECT_ROOT="${PROJECT_SOURCE_DIR}")

add_folder(executable unit_tests test/unit core Boost::unit_test_framework)
target_compile_definitions(unit_tests PRIVATE PROJECT_ROOT="${PROJECT_SOURCE_DIR}")
add_folder(executable system_tests test/system support Boost::unit_test_framework)
# These wait for the server, so compiling them is what takes the time.
target_compile_options(system_tests PRIVATE -O0)
add_folder(executable bench test/bench support)
add_folder(executable simulator test/simulator support OpenSSL::Crypto)

add_folder(executable place_order docs/examples/recipes ${LIBPQ})
target_include_directories(place_order SYSTEM PRIVATE ${LIBPQ_INCLUDE})
