"""Prints the table of HIP's functions that the injected library is built with.

Usage: python3 hip_functions.py ROCM_INCLUDE_DIR > crates/inject/src/amd/hip/functions.txt

The names and their order come from `hip_api_trace.hpp`, and the tracer's layouts from
`hip_prof_str.h`. Sizes and offsets are the compiler's. `functions.rs` describes the format.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

KINDS = {
    "hipStream_t": "stream",
    "hipLaunchConfig_t*": "config",
    "HIP_LAUNCH_CONFIG*": "config",
    "hipGraph_t": "graph",
    "hipGraph_t*": "new_graph",
    "hipGraphExec_t": "executable",
    "hipGraphExec_t*": "new_executable",
}

HEADERS = [
    "cstdio",
    "hip/hip_runtime.h",
    "hip/hip_deprecated.h",
    "hip/hip_gl_interop.h",
    "hip/amd_detail/hip_api_trace.hpp",
    "hip/amd_detail/hip_prof_str.h",
]

# What the library's wrappers pass on.
REGISTERS = 6
FLOATS = 2
STACK_WORDS = 10


def parameter_types(parameters: str) -> list[str]:
    """`const void* f, dim3 grid` gives `void*` and `dim3`."""
    declarations = [text.strip() for text in parameters.split(",")]
    types = [
        re.sub(r"(?<=[ *])\w+$", "", text) for text in declarations if text not in ("", "void")
    ]
    return [re.sub(r"\bconst\b| (?=\*)", "", text).strip() for text in types]


def table(header: str) -> dict[str, list[str]]:
    """The parameter types of each function, in the dispatch table's order."""
    text = " ".join(re.sub(r"//.*", "", header).split())
    signatures = dict(re.findall(r"\(\*t_(\w+)\) ?\(([^;]*)\);", text))
    slots = text.split("struct HipDispatchTable {")[1].split("};")[0]
    pairs = re.findall(r"t_(\w+) (\w+)_fn;", slots)
    return {name: parameter_types(signatures[kind]) for kind, name in pairs}


def tracer_fields(header: str) -> dict[str, list[str]]:
    """The fields that hold each function's arguments, in the order of its parameters."""
    structs = re.findall(r"struct \{([^{}]*)\} (\w+);", header)
    return {
        name: [field for field in re.findall(r"(\w+);", body) if not field.endswith("__val")]
        for body, name in structs
    }


def evaluate(expressions: list[str], include: Path) -> dict[str, int]:
    """The values of constant expressions in HIP's headers."""
    source = "\n".join(
        [f"#include <{header}>" for header in HEADERS]
        + ["int main() {"]
        + [f'printf("%zu\\n", {expression});' for expression in expressions]
        + ["}"]
    )
    with tempfile.TemporaryDirectory() as folder:
        # Only HIP's own headers: the C library's beside them may be newer than the compiler's.
        for name in ("hip", "hsa"):
            Path(folder, name).symlink_to(include.resolve() / name)
        program = f"{folder}/probe"
        flags = ["-w", "-D__HIP_PLATFORM_AMD__", f"-I{folder}", "-xc++", "-", "-o", program]
        subprocess.run(["g++", *flags], input=source, text=True, check=True)
        values = subprocess.check_output([program], text=True).split()
    return dict(zip(expressions, map(int, values), strict=True))


def argument_words(types: list[str], sizes: dict[str, int]) -> list[int]:
    """Where x86-64 passes each argument, counting the registers and then the stack."""
    words, registers, floats, stack = [], 0, 0, 0
    for kind in types:
        length = -(-sizes[f"sizeof({kind})"] // 8)
        if kind in ("float", "double"):
            words.append(-1)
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


def main() -> None:
    include = Path(sys.argv[1])
    functions = table((include / "hip/amd_detail/hip_api_trace.hpp").read_text())
    fields = tracer_fields((include / "hip/amd_detail/hip_prof_str.h").read_text())

    def offset(name: str, position: int) -> str:
        name = name.removesuffix("_spt")
        if name not in fields:
            return "size_t(0)"  # The tracer never reports this function.
        return f"offsetof(hip_api_data_t, args.{name}.{fields[name][position]})"

    wanted = {
        name: [(at, KINDS[kind]) for at, kind in enumerate(types) if kind in KINDS]
        for name, types in functions.items()
    }
    sizes = {f"sizeof({kind})" for types in functions.values() for kind in types}
    offsets = {offset(name, at) for name in functions for at, _ in wanted[name]}
    values = evaluate(sorted(sizes | offsets), include)
    for name, types in functions.items():
        words = argument_words(types, values)
        print(
            name, *(f"{kind}={words[at]}@{values[offset(name, at)]}" for at, kind in wanted[name])
        )


if __name__ == "__main__":
    main()
