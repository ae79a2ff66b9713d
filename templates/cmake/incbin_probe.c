/* Assembly, named .c so that CMake hands it to the C compiler. */
    .data
    .incbin __FILE__
