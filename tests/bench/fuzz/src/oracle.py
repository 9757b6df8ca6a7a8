"""Runs modules with wasmtime. Each comes on stdin after its length, and gets one line back."""

import sys

import wasmtime


def describe(error: Exception) -> str:
    return str(error).strip().splitlines()[-1].strip()


def observe(engine: wasmtime.Engine, code: bytes) -> list[str]:
    """What becomes of instantiation, and then of each export in order."""
    try:
        module = wasmtime.Module(engine, code)
    except wasmtime.WasmtimeError as error:
        return [f"refused: {describe(error)}"]
    store = wasmtime.Store(engine)
    try:
        exports = wasmtime.Instance(store, module, []).exports(store)
    except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
        return [describe(error)]
    seen = ["0"]
    for export in module.exports:
        function = exports[export.name]
        assert isinstance(function, wasmtime.Func)
        try:
            seen.append(str(function(store)))
        except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
            seen.append(describe(error))
    store.close()
    return seen


def main() -> None:
    config = wasmtime.Config()
    config.cranelift_opt_level = "none"
    config.parallel_compilation = config.native_unwind_info = config.memory_init_cow = False
    config.wasm_gc = config.wasm_exceptions = config.wasm_function_references = True
    config.wasm_threads = config.shared_memory = config.wasm_relaxed_simd_deterministic = True
    engine = wasmtime.Engine(config)
    while length := sys.stdin.buffer.readline():
        print(*observe(engine, sys.stdin.buffer.read(int(length))), sep="\t", flush=True)


main()
