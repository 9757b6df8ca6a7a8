"""Runs modules with wasmtime. Each comes on stdin after its length, and gets one line back."""

import sys

import wasmtime

METERED = "--meter" in sys.argv


def describe(error: Exception) -> str:
    cause = str(error).strip().splitlines()[-1].strip()
    ran_out = "stack exhausted" in cause or "fuel" in cause
    return f"inconclusive: {cause}" if ran_out else cause


def observe(engine: wasmtime.Engine, code: bytes) -> list[str]:
    """What becomes of instantiation, and then of each export in order."""
    try:
        module = wasmtime.Module(engine, code)
    except wasmtime.WasmtimeError as error:
        return [f"inconclusive: refused: {describe(error)}"]
    store = wasmtime.Store(engine)
    if METERED:
        store.set_fuel(100_000_000)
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
    config.consume_fuel = METERED
    engine = wasmtime.Engine(config)
    while length := sys.stdin.buffer.readline():
        print(*observe(engine, sys.stdin.buffer.read(int(length))), sep="\t", flush=True)


main()
