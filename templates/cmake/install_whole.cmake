# Runs during `cmake --install`. It replaces each installed copy of `bakein_thin_archive` with an
# ordinary archive of `bakein_objects`.

if(NOT EXISTS "${bakein_thin_archive}")
  return()
endif()
file(SHA256 "${bakein_thin_archive}" bakein_thin_digest)

foreach(bakein_copy IN LISTS CMAKE_INSTALL_MANIFEST_FILES)
  string(PREPEND bakein_copy "$ENV{DESTDIR}")
  if(bakein_copy MATCHES "\\.a$" AND EXISTS "${bakein_copy}")
    file(SHA256 "${bakein_copy}" bakein_digest)
    if(bakein_digest STREQUAL bakein_thin_digest)
      file(REMOVE "${bakein_copy}")
      execute_process(COMMAND "${bakein_archiver}" qcs "${bakein_copy}" ${bakein_objects}
        COMMAND_ERROR_IS_FATAL ANY)
    endif()
  endif()
endforeach()
