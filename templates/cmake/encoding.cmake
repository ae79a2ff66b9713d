# Sets `result` to the flags of `bakein build` that pick the quickest encoding for this compiler.
function(_bakein_encoding_flags result)
  set(${result} "" PARENT_SCOPE)
  if(DEFINED BAKEIN_USE_ASM AND NOT BAKEIN_USE_ASM)
    return()
  endif()

  # MSVC's driver (cl or clang-cl) has no .incbin, so bakein writes the object files itself.
  if(MSVC)
    string(TOLOWER "${CMAKE_C_COMPILER_ARCHITECTURE_ID}" machine)
    if(machine MATCHES "^(x86|x64|arm64)$")
      set(${result} --coff ${machine} PARENT_SCOPE)
    endif()
    return()
  endif()

  if(NOT DEFINED BAKEIN_USE_ASM)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    try_compile(BAKEIN_USE_ASM "${CMAKE_CURRENT_BINARY_DIR}"
      "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/incbin_probe.c"
      COMPILE_DEFINITIONS "-xassembler-with-cpp")
    message(STATUS "bakein: the C compiler assembles .incbin: ${BAKEIN_USE_ASM}")
  endif()
  if(BAKEIN_USE_ASM)
    set(${result} --asm PARENT_SCOPE)
  endif()
endfunction()
