cmake_minimum_required(VERSION 3.18...4.0)
# If this build fails, pyproject.toml installs augpad without its kernels.
project(augpad LANGUAGES CXX)

option(AUGPAD_SANITIZE "Build under AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(AUGPAD_SANITIZE_THREADS "Build the baseline level alone, under ThreadSanitizer" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(csrc ${CMAKE_CURRENT_SOURCE_DIR}/augpad/csrc)
# Without fused multiply-adds, every processor gives the same bits. MSVC fuses none unless asked.
if(NOT MSVC)
  add_compile_options(-ffp-contract=off)
  set(warnings -Wall -Wextra)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)  # clang-cl
  add_compile_options(/clang:-ffp-contract=off)
endif()
if(AUGPAD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
elseif(AUGPAD_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -O1 -g1 -DAUGPAD_BASELINE_ONLY)
  add_link_options(-fsanitize=thread)
endif()

include_directories(${csrc})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${csrc}/*.cpp)
file(GLOB loop_sources CONFIGURE_DEPENDS ${csrc}/loops/*.cpp)
list(REMOVE_ITEM sources ${loop_sources})
# The loops that a benchmark shows to gain from AVX-512.
set(avx512_sources code colour curve filter jpeg_encoder mean neighbour noise permute resample tile
                   volume warp)
list(TRANSFORM avx512_sources REPLACE "(.+)" "${csrc}/loops/\\1_loops.cpp")

nanobind_add_module(_kernels FREE_THREADED NOMINSIZE NOSTRIP LTO NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(_kernels PRIVATE ${warnings})
target_link_libraries(_kernels PRIVATE Python::NumPy Threads::Threads)

# Only the inner loops get an instruction set, once for each that dispatch.cpp may pick.
function(add_loops level files)
  add_library(${level}_loops OBJECT ${${files}})
  target_compile_definitions(${level}_loops PRIVATE AUGPAD_LEVEL=${level})
  target_compile_options(${level}_loops PRIVATE ${warnings} ${ARGN})
  if(NOT MSVC)  # no result changes, but loops with a choice or a square root can be vectorised
    target_compile_options(${level}_loops PRIVATE -fno-trapping-math -fno-math-errno)
  endif()
  target_link_libraries(_kernels PRIVATE ${level}_loops)
endfunction()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" AUGPAD_X86)
if(NOT AUGPAD_X86)
  add_loops(baseline loop_sources)
else()
  add_compile_definitions(AUGPAD_X86)
  if(CMAKE_CXX_COMPILER_ID STREQUAL MSVC)
    add_loops(baseline loop_sources)
    add_loops(avx2 loop_sources /arch:AVX2)
    add_loops(avx512 avx512_sources /arch:AVX512)
  elseif(AUGPAD_SANITIZE_THREADS)
    add_loops(baseline loop_sources -mssse3)
  else()  # clang-cl takes these flags too
    add_loops(baseline loop_sources -mssse3)
    add_loops(avx2 loop_sources -mavx2 -mf16c -mbmi2)
    add_loops(avx512 avx512_sources -mavx2 -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl
              -mavx512vbmi -mavx512vnni)
  endif()
endif()

install(TARGETS _kernels LIBRARY DESTINATION augpad)
