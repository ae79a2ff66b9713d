debian cmake make ninja-build meson bazel-bootstrap bazel-rules-cc bazel-rules-java \
    arduino-builder arduino-core-avr simavr

# The oldest CMake that the module accepts, and a current one.
for release in oldest==3.21.4 'latest>=4'; do
    name=cmake-${release%%[=>]*}
    if [ ! -x "$tools/bin/$name" ]; then
        python3 -m venv "$tools/$name"
        "$tools/$name/bin/pip" install --quiet "cmake${release#"${name#cmake-}"}"
        expose "$name" "$tools/$name"/lib/python*/site-packages/cmake/data/bin/cmake
    fi
done
