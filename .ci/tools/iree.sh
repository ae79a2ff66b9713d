if [ ! -x "$tools/bin/iree-run-module" ]; then
    python3 -m venv "$tools/iree"
    "$tools/iree/bin/pip" install --quiet iree-base-compiler==3.14.0 iree-base-runtime==3.14.0
    expose iree-compile "$tools/iree/bin/iree-compile"
    expose iree-run-module "$tools/iree/bin/iree-run-module"
fi
