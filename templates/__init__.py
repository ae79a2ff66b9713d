"""Every line of C, C++, assembly and CMake that bakein writes, except bulk array data."""
