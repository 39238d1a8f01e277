cmake_minimum_required(VERSION 3.18...4.0)
project(augpad LANGUAGES NONE)

option(AUGPAD_SANITIZE "Build under AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(WARNING "No C++ compiler: augpad will run on its portable executor.")
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(csrc ${CMAKE_CURRENT_SOURCE_DIR}/augpad/csrc)
if(NOT MSVC)
  # Without fused multiply-adds, every processor gives the same bits.
  add_compile_options(-ffp-contract=off)
  set(warnings -Wall -Wextra)
endif()
if(AUGPAD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g)
  add_link_options(-fsanitize=address,undefined)
endif()

include_directories(${csrc})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${csrc}/*.cpp)
file(GLOB loop_sources CONFIGURE_DEPENDS ${csrc}/loops/*.cpp)
list(REMOVE_ITEM sources ${loop_sources})

nanobind_add_module(_kernels NOMINSIZE NOSTRIP LTO NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(_kernels PRIVATE ${warnings})
target_link_libraries(_kernels PRIVATE Python::NumPy Threads::Threads)

# Only the inner loops get an instruction set, once for each that dispatch.cpp may pick.
function(add_loops name)
  add_library(${name} OBJECT ${loop_sources})
  target_compile_options(${name} PRIVATE ${warnings} ${ARGN})
  target_link_libraries(_kernels PRIVATE ${name})
endfunction()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" AUGPAD_X86)
if(NOT AUGPAD_X86)
  add_loops(baseline_loops)
else()
  add_compile_definitions(AUGPAD_X86)
  if(MSVC)
    add_loops(baseline_loops)
    add_loops(avx2_loops /arch:AVX2 /DAUGPAD_AVX2_LOOPS)
  else()
    add_loops(baseline_loops -mssse3)
    add_loops(avx2_loops -mavx2 -mf16c -DAUGPAD_AVX2_LOOPS)
  endif()
endif()

install(TARGETS _kernels LIBRARY DESTINATION augpad)
