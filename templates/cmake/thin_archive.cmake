# An archive is written whole, so one edited kernel would copy all the weights beside it again.
# A thin archive only names its objects. It stays one target, so all its properties apply.

function(_bakein_make_thin name)
  if(NOT DEFINED BAKEIN_THIN_ARCHIVE)
    _bakein_check_thin()
  endif()
  if(NOT BAKEIN_THIN_ARCHIVE)
    return()
  endif()
  set_property(TARGET ${name} APPEND PROPERTY STATIC_LIBRARY_OPTIONS --thin)
  if(NOT CMAKE_SKIP_INSTALL_RULES)
    _bakein_install_whole(${name})
  endif()
endfunction()

function(_bakein_check_thin)
  set(works OFF)
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF") # other formats' own linkers cannot read them
    set(probe "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/bakein_probe.a")
    execute_process(COMMAND "${CMAKE_AR}" qc "${probe}" --thin "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    file(REMOVE "${probe}")
    if(NOT failed)
      set(works ON)
    endif()
  endif()
  set(BAKEIN_THIN_ARCHIVE ${works} CACHE BOOL "Whether bakein's libraries are thin archives")
endfunction()

# A thin archive is of no use without the build tree, so each installed copy is made whole.
function(_bakein_install_whole name)
  set(scripts "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.install")
  file(REMOVE_RECURSE "${scripts}") # an earlier build type's script would name its old objects
  file(GENERATE OUTPUT "${scripts}/$<CONFIG>.cmake" CONTENT "
    set(bakein_archiver [=[${CMAKE_AR}]=])
    set(bakein_thin_archive [=[$<TARGET_FILE:${name}>]=])
    set(bakein_objects [=[$<TARGET_OBJECTS:${name}>]=])
    include([=[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/install_whole.cmake]=])\n")

  # The rule runs every configuration's script: under old policies it could not expand $<CONFIG>.
  string(REGEX REPLACE "[[*?]" "[\\0]" escaped_scripts "${scripts}")
  set(code "file(GLOB bakein_scripts [=[${escaped_scripts}/*.cmake]=])
    foreach(bakein_script IN LISTS bakein_scripts)
      include(\"\${bakein_script}\")
    endforeach()")

  # It must follow the user's own install rules, which may be in this folder or in any other.
  foreach(folder "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}")
    cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [=[${folder}]=]
      CALL install CODE [==[${code}]==] ALL_COMPONENTS)")
  endforeach()
endfunction()
