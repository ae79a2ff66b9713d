# find_package(Bakein) defines:
#
#   bakein_add_library(<name> [CONFIG <bakein.toml>] [SHARDS <count>])
#
# It makes a static library of everything that the config bakes, with its include paths.

if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "bakein needs CMake 3.21 or later")
endif()
cmake_policy(VERSION 3.21...3.31)

# The command runs on the host. Prefer the one that was installed with this file. The result is not
# cached, so that it follows Bakein_DIR to another install.
find_program(BAKEIN_EXECUTABLE bakein NO_CACHE NO_CMAKE_FIND_ROOT_PATH NO_DEFAULT_PATH
  PATHS "${CMAKE_CURRENT_LIST_DIR}/../../../../../../bin"
        "${CMAKE_CURRENT_LIST_DIR}/../../../../../Scripts"
        "${CMAKE_CURRENT_LIST_DIR}/../../.venv/bin")
find_program(BAKEIN_EXECUTABLE bakein NO_CACHE NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set(_BAKEIN_COMMAND "${BAKEIN_EXECUTABLE}" CACHE INTERNAL "BAKEIN_EXECUTABLE, for every folder")

# Script mode, in which ESP-IDF first reads each component, has no languages and no targets.
if(CMAKE_SCRIPT_MODE_FILE)
  function(bakein_add_library)
  endfunction()
  return()
endif()

if(NOT CMAKE_C_COMPILER_LOADED)
  enable_language(C)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/encoding.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/thin_archive.cmake")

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
  _bakein_encoding_flags(encoding_flags)
  set(command "${_BAKEIN_COMMAND}" build -c "${config}" -o "${output}" --shards "${arg_SHARDS}"
    ${encoding_flags} --listed "${output}.list")

  # With the shards fixed, the list of files follows from the config alone.
  execute_process(COMMAND ${command} --list ENCODING UTF-8
    RESULT_VARIABLE failed OUTPUT_VARIABLE listing ERROR_VARIABLE complaint)
  if(failed)
    message(FATAL_ERROR "bakein failed (${failed})\n ${complaint}")
  endif()
  string(REGEX MATCHALL "[^\r\n]+" files "${listing}")
  list(TRANSFORM files PREPEND "${output}/")
  _bakein_follow_config(${name} "${config}" "${output}.toml" first_step)

  # A custom target runs on every build, and bakein touches only the files whose bytes change.
  # CMake has no need of the depfile's rule, but bakein notes there what it has handed over.
  add_custom_target(${name}_bake ${first_step} COMMAND ${command} --depfile "${output}.d"
    BYPRODUCTS ${files} COMMENT "Baking ${name}" VERBATIM)

  _bakein_define_library(${name} ${files})
  add_dependencies(${name} ${name}_bake)
  set_property(TARGET ${name} PROPERTY BAKEIN_OUTPUT "${output}")
endfunction()

# Makes CMake configure again when the config's bytes change, even if its time does not, by
# comparing it with a copy. Sets `first_step` to any command that must run before bakein does.
function(_bakein_follow_config name config copy first_step)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${config}")
  file(COPY_FILE "${config}" "${copy}" ONLY_IF_DIFFERENT)
  file(CHMOD "${copy}" PERMISSIONS OWNER_READ OWNER_WRITE)
  set(${first_step} "" PARENT_SCOPE)
  find_program(_bakein_cmp cmp NO_CACHE NO_CMAKE_FIND_ROOT_PATH) # starts much sooner than CMake
  if(_bakein_cmp)
    set(if_changed "${_bakein_cmp}" -s "${config}" "${copy}" ||)
  else()
    set(if_changed "${CMAKE_COMMAND}" -E compare_files "${config}" "${copy}" ||)
  endif()

  if(CMAKE_GENERATOR MATCHES "Ninja")
    # Ninja brings the inputs of build.ninja up to date before all else.
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${copy}")
    add_custom_target(${name}_config
      COMMAND ${if_changed} "${CMAKE_COMMAND}" -E copy "${config}" "${copy}"
      BYPRODUCTS "${copy}" COMMENT "Checking the config of ${name}" VERBATIM)
  elseif(CMAKE_GENERATOR MATCHES "Makefiles")
    # Make reads each target's rules only when it comes to that target.
    set(${first_step} COMMAND ${if_changed} "${CMAKE_COMMAND}" "${CMAKE_BINARY_DIR}" PARENT_SCOPE)
  endif()
endfunction()

function(_bakein_define_library name)
  set(sources ${ARGN})
  list(FILTER sources INCLUDE REGEX "\\.(c|cc|S|obj)$")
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
  if(NOT sources MATCHES "\\.cc(;|$)")
    set_property(TARGET ${name} PROPERTY LINKER_LANGUAGE C) # objects alone name no language
  endif()

  # The C compiler assembles, so a toolchain file need not repeat its flags for ASM.
  list(FILTER sources INCLUDE REGEX "\\.S$")
  foreach(source IN LISTS sources)
    set(options -xassembler-with-cpp)
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU") # old ones, such as AVR's, keep -I from the assembler
      cmake_path(GET source PARENT_PATH folder)
      list(APPEND options -Xassembler "-I${folder}")
    endif()
    set_source_files_properties("${source}" PROPERTIES
      LANGUAGE C COMPILE_OPTIONS "${options}" SKIP_PRECOMPILE_HEADERS ON)
  endforeach()

  # Firmware is left as it is: position independence would move its tables into RAM, and its
  # tools read archives themselves. Zephyr claims shared libraries if it has loadable extensions.
  get_property(has_shared_libraries GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS)
  if(has_shared_libraries AND NOT CMAKE_SYSTEM_NAME MATCHES "^Generic")
    if(NOT DEFINED CMAKE_POSITION_INDEPENDENT_CODE)
      set_property(TARGET ${name} PROPERTY POSITION_INDEPENDENT_CODE ON)
    endif()
    _bakein_make_thin(${name})
  endif()
endfunction()
