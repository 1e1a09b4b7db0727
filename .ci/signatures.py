"""Checks the driver's table against `cuda.h`, by having a C++ compiler compare the two.

Usage: signatures.py INCLUDE_DIR
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

API = Path(__file__).parent / "../crates/host/src/gpu/driver/api.rs"
PRIMITIVES = {
    "u8": "unsigned char",
    "u32": "unsigned",
    "i32": "int",
    "u64": "unsigned long long",
    "usize": "size_t",
    "c_char": "char",
    "c_void": "void",
}


def c_type(rust: str) -> str:
    if rust.startswith("*mut "):
        return f"{c_type(rust.removeprefix('*mut '))} *"
    if rust.startswith("*const "):
        return f"{c_type(rust.removeprefix('*const '))} const *"
    if array := re.fullmatch(r"\[(\w+); (\d+)\]", rust):
        return f"std::array<{c_type(array[1])}, {array[2]}>"
    return PRIMITIVES.get(rust, rust)


def find(pattern: str, text: str) -> list[tuple[str, str]]:
    found = re.findall(pattern, text, re.MULTILINE | re.DOTALL)
    if not found:
        sys.exit(f"nothing in {API.name} matches {pattern}")
    return found


def checks(api: str) -> Iterator[str]:
    for name, rust in find(r"^pub\(super\) type (\w+) = (\w+);", api):
        yield f"static_assert(sizeof({name}) == sizeof({c_type(rust)}));"
    for name, value in find(r"^pub\(super\) const (\w+): \w+ = (\d+);", api):
        yield f'if ((size_t){name} != {value}) return puts("{name} differs"), 1;'
    for name, body in find(r"^pub\(super\) struct (CU\w+) \{(.*?)^\}", api):
        fields = find(r"pub\(super\) (\w+): ([^\n]*),$", body)
        yield f"struct our_{name} {{ {' '.join(f'{c_type(t)} {f};' for f, t in fields)} }};"
        yield f"static_assert(sizeof({name}) == sizeof(our_{name}));"
        for field, _ in fields:
            yield f"static_assert(offsetof({name}, {field}) == offsetof(our_{name}, {field}));"
    for name, arguments in find(r"^    (cu\w+)\((.*?)\);", api):
        types = ", ".join(c_type(rust.strip()) for rust in arguments.split(","))
        yield f"static_assert(std::is_same_v<decltype(&{name}), CUresult (*)({types})>);"


def main() -> None:
    lines = list(checks(API.read_text()))
    headers = "".join(f"#include <{name}>\n" for name in ["array", "cstddef", "cstdio", "cuda.h"])
    program = "target/signatures"
    Path(program).parent.mkdir(exist_ok=True)
    subprocess.run(
        # With this macro, each name has the signature of the symbol, not of its newest version.
        ["c++", "-D__CUDA_API_VERSION_INTERNAL", "-I", sys.argv[1], "-xc++", "-o", program, "-"],
        input=headers + "int main() {\n" + "\n".join(lines) + "\n}",
        text=True,
        check=True,
    )
    subprocess.run([program], check=True)
    print(f"{len(lines)} declarations agree")


if __name__ == "__main__":
    main()
