"""Does one job of the harness with wasmtime and Cranelift. See `Job` for the protocol."""

import re
import sys
import time
from pathlib import Path

import wasmtime


def kibibytes(key: str) -> int:
    found = re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) if found else 0


def run(engine: wasmtime.Engine, module: wasmtime.Module, settings: list[list[str]]) -> None:
    wasi = wasmtime.WasiConfig()
    wasi.argv = ["program", *(value for key, value in settings if key == "argument")]
    wasi.inherit_stdin()
    wasi.inherit_stdout()
    wasi.inherit_stderr()
    for folder in (value for key, value in settings if key == "folder"):
        host, guest = folder.split("::")
        wasi.preopen_dir(host, guest)
    store, linker = wasmtime.Store(engine), wasmtime.Linker(engine)
    store.set_wasi(wasi)
    linker.define_wasi()
    invoke = next((value for key, value in settings if key == "invoke"), "_start")
    function = linker.instantiate(store, module).exports(store)[invoke]
    assert isinstance(function, wasmtime.Func)
    try:
        if (result := function(store)) is not None:
            print(result)
    except wasmtime.ExitTrap as ended:
        if ended.code != 0:
            raise


def main() -> None:
    settings = [argument.split("=", 1) for argument in sys.argv[1:]]
    single = {key: value for key, value in settings}
    config = wasmtime.Config()
    config.cranelift_opt_level = "speed"
    config.parallel_compilation = single["threads"] != "1"
    config.wasm_gc = config.wasm_exceptions = config.wasm_function_references = True
    engine = wasmtime.Engine(config)
    idle = kibibytes("VmRSS")
    # The binding passes a bytearray on without a copy.
    code = bytearray(Path(single["module"]).stat().st_size)
    with open(single["module"], "rb") as file:
        file.readinto(code)
    cpu, wall = time.process_time(), time.perf_counter()
    module = wasmtime.Module(engine, code)  # type: ignore[arg-type]
    if single["action"] == "run":
        cpu, wall = time.process_time(), time.perf_counter()
        run(engine, module, settings)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    print("\n", cpu, wall, idle, kibibytes("VmHWM"), 0, file=sys.stderr)


try:
    main()
except (wasmtime.WasmtimeError, wasmtime.Trap) as error:
    sys.exit(" ".join(str(error).split()))
