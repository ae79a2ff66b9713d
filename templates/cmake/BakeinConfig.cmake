# find_package(Bakein) defines:
#
#   bakein_add_library(<name> [CONFIG <bakein.toml>] [SHARDS <count>])
#
# It makes a static library of everything that the config bakes, with its include paths.

if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "bakein needs CMake 3.21 or later")
endif()
cmake_policy(VERSION 3.21...3.31)

if(NOT CMAKE_C_COMPILER_LOADED)
  enable_language(C)
endif()

# The command runs on the host. Prefer the one that was installed with this file.
find_program(BAKEIN_EXECUTABLE bakein REQUIRED NO_CMAKE_FIND_ROOT_PATH
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../../bin"
        "${CMAKE_CURRENT_LIST_DIR}/../../../../../Scripts"
        "${CMAKE_CURRENT_LIST_DIR}/../../.venv/bin"
  DOC "The bakein command")

function(bakein_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "CONFIG;SHARDS" "")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: bakein_add_library(<name> [CONFIG <file>] [SHARDS <count>])")
  endif()
  if(NOT DEFINED arg_CONFIG)
    set(arg_CONFIG bakein.toml)
  endif()
  if(NOT DEFINED arg_SHARDS)
    set(arg_SHARDS 8)
  endif()
  get_filename_component(config "${arg_CONFIG}" ABSOLUTE)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}.bakein")
  set(command "${BAKEIN_EXECUTABLE}" build -c "${config}" -o "${output}" --shards "${arg_SHARDS}")
  _bakein_check_asm()
  if(BAKEIN_USE_ASM)
    list(APPEND command --asm)
  endif()

  # With the shards fixed, the list of files follows from the config alone.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${config}")
  execute_process(COMMAND ${command} --list ENCODING UTF-8
    RESULT_VARIABLE failed OUTPUT_VARIABLE listing ERROR_VARIABLE complaint)
  if(failed)
    message(FATAL_ERROR "bakein failed (${failed})\n ${complaint}")
  endif()
  string(REGEX MATCHALL "[^\r\n]+" files "${listing}")
  list(TRANSFORM files PREPEND "${output}/")

  # The depfile is also the stamp. The sources are by-products, touched only when they change.
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${name}.bakein.d")
  set(forget_old_inputs "")
  if(CMAKE_GENERATOR MATCHES "Make")
    # CMake adds each depfile to those before it, so a deleted input would rerun us for ever.
    set(forget_old_inputs COMMAND "${CMAKE_COMMAND}" -E rm -f
      "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}_bake.dir/compiler_depend.internal")
  endif()
  add_custom_command(OUTPUT "${stamp}" BYPRODUCTS ${files} DEPFILE "${stamp}" DEPENDS "${config}"
    COMMAND ${command} --depfile "${stamp}" ${forget_old_inputs} COMMENT "Baking ${name}" VERBATIM)
  add_custom_target(${name}_bake DEPENDS "${stamp}")

  _bakein_define_library(${name} ${files})
  add_dependencies(${name} ${name}_bake)
  set_property(TARGET ${name} PROPERTY BAKEIN_OUTPUT "${output}")
endfunction()

function(_bakein_define_library name)
  set(sources ${ARGN})
  list(FILTER sources INCLUDE REGEX "\\.(c|cc|S)$")
  if(NOT sources)
    add_library(${name} INTERFACE)
    return()
  endif()
  if(sources MATCHES "\\.cc(;|$)" AND NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "bakein: MACE's layouts are C++; add CXX to the project's languages")
  endif()

  add_library(${name} STATIC ${sources})
  list(TRANSFORM sources REPLACE "/[^/]+$" "" OUTPUT_VARIABLE folders)
  list(REMOVE_DUPLICATES folders)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folders}>")
  set_property(TARGET ${name} PROPERTY UNITY_BUILD OFF) # it would undo the sharding

  # The C compiler assembles, so a toolchain file need not repeat its flags for ASM.
  list(FILTER sources INCLUDE REGEX "\\.S$")
  set_source_files_properties(${sources} PROPERTIES
    LANGUAGE C COMPILE_OPTIONS "-xassembler-with-cpp" SKIP_PRECOMPILE_HEADERS ON)

  # Fit for a shared library; but in firmware, position independence would move tables into RAM.
  get_property(has_shared_libraries GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS)
  if(has_shared_libraries AND NOT DEFINED CMAKE_POSITION_INDEPENDENT_CODE)
    set_property(TARGET ${name} PROPERTY POSITION_INDEPENDENT_CODE ON)
  endif()
endfunction()

function(_bakein_check_asm)
  if(NOT DEFINED BAKEIN_USE_ASM)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    try_compile(BAKEIN_USE_ASM "${CMAKE_CURRENT_BINARY_DIR}"
      "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/incbin_probe.c"
      COMPILE_DEFINITIONS "-xassembler-with-cpp")
    message(STATUS "bakein: the C compiler assembles .incbin: ${BAKEIN_USE_ASM}")
  endif()
endfunction()
