cmake_minimum_required(VERSION 3.18...4.0)
# If this build fails, pyproject.toml installs augpad without its kernels.
project(augpad LANGUAGES CXX)

option(AUGPAD_ALL_LEVELS "Build the loops of every instruction set, for other machines too" OFF)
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
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC takes a source file of a unity build for a header, and GCC 12 warns of the undefined
    # vectors inside its own intrinsics.
    list(APPEND warnings -Wno-subobject-linkage)
    set(avx512_warnings -Wno-maybe-uninitialized -Wno-uninitialized)
  endif()
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)  # clang-cl
  add_compile_options(/clang:-ffp-contract=off)
endif()
if(AUGPAD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
elseif(AUGPAD_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -O1 -g1)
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

# Outside the loops, most of a file's time would go on headers that all of them share. So they are
# compiled as one, which also lets calls between them be inlined. No two may define the same name.
nanobind_add_module(_kernels FREE_THREADED NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
get_target_property(nanobind_library _kernels LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
set_target_properties(_kernels ${nanobind_library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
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
  target_precompile_headers(${level}_loops PRIVATE ${csrc}/loops/lane.h)  # the intrinsics are long
  target_link_libraries(_kernels PRIVATE ${level}_loops)
endfunction()

include(CheckCXXSourceCompiles)
function(check_condition result condition)
  set(CMAKE_REQUIRED_FLAGS ${ARGN})
  unset(${result} CACHE)  # a build folder may have moved to another machine
  check_cxx_source_compiles("#if !(${condition})\n#error\n#endif\nint main() {}" ${result})
endfunction()

check_condition(AUGPAD_X86 "defined(__x86_64__) || defined(_M_X64)")
if(NOT AUGPAD_X86)
  add_loops(baseline loop_sources)
else()
  # Each level takes a third of the build. Nearly every processor has AVX2, so the two others are
  # built only for a machine that would pick them. MSVC cannot say what this one has.
  set(for_baseline baseline)
  set(for_avx2 avx2)
  set(for_avx512 avx512)
  if(AUGPAD_SANITIZE_THREADS)
    set(for_avx2 baseline)
    set(for_avx512 baseline)
  elseif(NOT AUGPAD_ALL_LEVELS AND NOT MSVC)
    check_condition(HAS_AVX2 "__AVX2__ && __BMI2__" -march=native)
    check_condition(HAS_AVX512 "__AVX512VBMI__ && __AVX512VNNI__" -march=native)
    if(HAS_AVX2 AND NOT AUGPAD_SANITIZE)  # the sanitizers try each level that can run here
      set(for_baseline avx2)
    endif()
    if(NOT HAS_AVX512)
      set(for_avx512 avx2)
    endif()
  endif()
  add_compile_definitions(AUGPAD_X86 AUGPAD_FOR_BASELINE=${for_baseline} AUGPAD_FOR_AVX2=${for_avx2}
                          AUGPAD_FOR_AVX512=${for_avx512})

  if(CMAKE_CXX_COMPILER_ID STREQUAL MSVC)
    set(avx2_flags /arch:AVX2)
    set(avx512_flags /arch:AVX512)
  else()  # clang-cl takes these flags too
    set(baseline_flags -mssse3)
    set(avx2_flags -mavx2 -mf16c -mbmi2)
    set(avx512_flags -mavx2 -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mavx512vnni)
  endif()
  if(for_baseline STREQUAL baseline)
    add_loops(baseline loop_sources ${baseline_flags})
  endif()
  if(for_avx2 STREQUAL avx2)
    add_loops(avx2 loop_sources ${avx2_flags})
  endif()
  if(for_avx512 STREQUAL avx512)
    add_loops(avx512 avx512_sources ${avx512_flags} ${avx512_warnings})
  endif()
endif()

install(TARGETS _kernels LIBRARY DESTINATION augpad)
