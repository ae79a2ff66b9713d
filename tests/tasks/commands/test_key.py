from support import run


def test_key_new_and_show(project):
    project.bakein("key", "new", "k")
    key = bytes.fromhex((project.root / "k").read_text())
    assert "never overwritten" in project.bakein("key", "new", "k", ok=False).stderr
    initialiser = project.bakein("key", "show", "k").stdout
    main = f"#include <stdio.h>\nint main(void) {{ unsigned char k[] = {initialiser};\n"
    program = project.compile(main + "return !fwrite(k, sizeof k, 1, stdout); }\n")
    assert run(program, text=False).stdout == key
