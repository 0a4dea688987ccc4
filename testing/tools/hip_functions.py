"""Prints a table of HIP's functions that the injected library is built with.

Usage, in crates/inject/src/amd/hip:
    python3 hip_functions.py ROCM_INCLUDE_DIR HipDispatchTable > functions.txt
    python3 hip_functions.py ROCM_INCLUDE_DIR HipCompilerDispatchTable > compiler_functions.txt

The names and their order come from `hip_api_trace.hpp`, and the tracer's layouts from
`hip_prof_str.h`. Types, sizes and offsets are the compiler's. `functions.rs` describes the format.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# The parameters that matter even when arguments are not recorded.
KINDS = {
    "ihipStream_t*": "stream",
    "hipLaunchConfig_st const*": "config",
    "HIP_LAUNCH_CONFIG_st const*": "config",
    "ihipEvent_t*": "event",
    "ihipGraph*": "graph",
    "ihipGraph**": "new_graph",
    "hipGraphExec*": "executable",
    "hipGraphExec**": "new_executable",
}
FORMS = {"dim3": "{x,y,z}", "hipExtent": "{width,height,depth}", "char const*": "text"}
# As rocprofv3 names it.
RENAMED = {"dim3": "rocprofiler_dim3_t"}
# The tracer's data has these at another offset in ROCm 6.
MOVED = {"hipDrvGraphAddMemsetNode.ctx", "hipDrvGraphExecMemsetNodeSetParams.ctx"}
# Every call would have to be compared with a longer list of names.
MOST_ENUMERATORS = 12

# What the library's wrappers pass on.
REGISTERS = 6
STACK_WORDS = 10
FLOATS = 2

PROBE = """
#include <cstdio>
#include <cxxabi.h>
#include <hip/hip_runtime.h>
#include <hip/hip_deprecated.h>
#include <hip/hip_gl_interop.h>
#include <hip/amd_detail/hip_api_trace.hpp>
#include <hip/amd_detail/hip_prof_str.h>

template <class T> const char* form() {
    using Target = std::remove_pointer_t<T>;
    if (std::is_pointer_v<T>) return requires { sizeof(Target); } ? "pointer" : "address";
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
    if (std::is_signed_v<T> || std::is_enum_v<T>) return sizeof(T) == 4 ? "int" : "long";
    return std::is_unsigned_v<T> ? "unsigned" : "";
}
template <class T> void describe() {
    printf("%s|%s|%zu\\n", abi::__cxa_demangle(typeid(T).name(), 0, 0, 0), form<T>(), sizeof(T));
}
void number(long value) { printf("%ld\\n", value); }
"""


@dataclass
class Function:
    name: str
    result: str
    # The type and the name of each.
    parameters: list[tuple[str, str]]
    # The tracer's field for each parameter, if it fills that in.
    fields: list[str | None]


def read_header(path: Path) -> str:
    return " ".join(re.sub(r"//.*|/\*(?s:.*?)\*/", "", path.read_text()).split())


def parse_parameters(text: str) -> list[tuple[str, str]]:
    """`const void* f, int a[]` gives `const void*` and `f`, then `int*` and `a`."""
    declarations = [re.sub(r"(\w+)\[\]", r"*\1", part.strip()) for part in text.split(",")]
    found = [re.fullmatch(r"(.*?[ *])(\w+)", part) for part in declarations]
    return [(match[1].strip(), match[2]) for match in found if match]


def tracer_fields(header: str) -> dict[str, list[str | None]]:
    filled = set(re.findall(r"cb_data\.args\.(\w+\.\w+) =", header)) - MOVED
    return {
        name: [
            f"{name}.{field}" if f"{name}.{field}" in filled else None
            for field in re.findall(r"(\w+);", body)
            if not field.endswith("__val")
        ]
        for body, name in re.findall(r"struct \{([^{}]*)\} (\w+);", header)
    }


def read_table(include: Path, table: str) -> list[Function]:
    header = read_header(include / "hip/amd_detail/hip_api_trace.hpp")
    fields = tracer_fields(read_header(include / "hip/amd_detail/hip_prof_str.h"))
    typedefs = re.findall(r"typedef ([^;(]*?) ?\(\*t_(\w+)\) ?\(([^;]*)\);", header)
    types = {kind: (result, parse_parameters(text)) for result, kind, text in typedefs}
    slots = header.split(f"struct {table} {{")[1].split("};")[0]
    return [
        Function(name, *types[kind], fields.get(name.removesuffix("_spt"), []))
        for kind, name in re.findall(r"t_(\w+) (\w+)_fn;", slots)
    ]


def read_enums(include: Path) -> dict[str, list[str]]:
    """The enumerators of each small enum."""
    header = " ".join(
        read_header(include / "hip" / name) for name in ("hip_runtime_api.h", "driver_types.h")
    )
    enums = {
        name: re.findall(r"(?:^|,) ?(\w+)", body)
        for name, body in re.findall(r"enum (\w+) \{([^{}#]*)\}", header)
    }
    return {name: items for name, items in enums.items() if 1 < len(items) <= MOST_ENUMERATORS}


def evaluate(statements: set[str], include: Path) -> dict[str, str]:
    """The line that each statement prints."""
    ordered = sorted(statements)
    source = PROBE + "int main() {" + ";\n".join(ordered) + ";}"
    with tempfile.TemporaryDirectory() as folder:
        # Only HIP's own headers: the C library's beside them may be newer than the compiler's.
        for name in ("hip", "hsa"):
            Path(folder, name).symlink_to(include.resolve() / name)
        program = f"{folder}/probe"
        flags = ["-std=c++20", "-w", "-D__HIP_PLATFORM_AMD__", f"-I{folder}", "-xc++", "-"]
        subprocess.run(["g++", *flags, "-o", program], input=source, text=True, check=True)
        lines = subprocess.check_output([program], text=True).splitlines()
    return dict(zip(ordered, lines, strict=True))


def describe(kind: str) -> str:
    return f"describe<{kind}>()"


def offset(field: str | None) -> str:
    return f"number(offsetof(hip_api_data_t, args.{field}))" if field else "number(0)"


def argument_words(types: list[list[str]], returns_struct: bool) -> list[int]:
    """Where x86-64 passes each argument: in registers, on the stack, or in those for floats."""
    words, registers, floats, stack = [], int(returns_struct), 0, 0
    for _, form, size in types:
        length = -(-int(size) // 8)
        if form in ("float", "double"):
            words.append(REGISTERS + STACK_WORDS + floats)
            floats += 1
        elif length <= 2 and registers + length <= REGISTERS:
            words.append(registers)
            registers += length
        else:
            words.append(REGISTERS + stack)
            stack += length
    if floats > FLOATS or stack > STACK_WORDS:
        sys.exit(f"the wrappers can't pass on these arguments: {types}")
    return words


def enum_form(items: list[str], values: dict[str, str]) -> str:
    """`0=HostToHost,…`, without the words that all the names start with."""
    prefix = os.path.commonprefix(items)
    while prefix and not all(item[len(prefix) :][:1].isupper() for item in items):
        prefix = prefix[:-1]
    return ",".join(f"{values[f'number({item})']}={item.removeprefix(prefix)}" for item in items)


def line(function: Function, forms: dict[str, str], values: dict[str, str]) -> str:
    types = [values[describe(kind)].split("|") for kind, _ in function.parameters]
    fields = function.fields if len(function.fields) == len(types) else [None] * len(types)
    result = "pointer" if function.result.endswith("*") else function.result.split()[-1]
    words = argument_words(types, result not in ("hipError_t", "int", "pointer", "void"))
    kinds, signature, places = [function.name], [], []
    for (_, name), (kind, form, size), word, field in zip(
        function.parameters, types, words, fields, strict=True
    ):
        place = f"{word}@{values[offset(field)]}"
        kinds += [f"{KINDS[kind]}={place}"] if kind in KINDS else []
        signature.append(f"{name}|{RENAMED.get(kind, kind)}|{forms.get(kind, form)}")
        places.append(f"{place}:{size}")
    return "\t".join([" ".join(kinds), result, ";".join(signature), " ".join(places)]).rstrip()


def main() -> None:
    include = Path(sys.argv[1])
    functions, enums = read_table(include, sys.argv[2]), read_enums(include)
    statements = {describe(kind) for each in functions for kind, _ in each.parameters}
    statements |= {offset(field) for each in functions for field in [*each.fields, None]}
    statements |= {f"number({item})" for items in enums.values() for item in items}
    values = evaluate(statements, include)
    forms = FORMS | {name: enum_form(items, values) for name, items in enums.items()}
    for function in functions:
        print(line(function, forms, values))


if __name__ == "__main__":
    main()
