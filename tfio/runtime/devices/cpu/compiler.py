"""From LLVM IR to machine code for this processor, by way of a cache on disk."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import platform
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from tfio.runtime.devices.cpu.language import Function

_DIGEST_BYTES = 32
_engines: list[Any] = []  # they own the code


class Target(NamedTuple):
    """A kind of processor."""

    triple: str
    name: str
    features: str

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def lanes(self) -> int:
        """The floats in a vector register."""
        features = self.features.split(",")
        return 16 if "+avx512f" in features else 8 if "+avx" in features else 4

    @property
    def registers(self) -> int:
        return 16 if self.is_x86 and self.lanes < 16 else 32


@functools.cache
def host() -> Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple() + "-elf" * (platform.system() == "Windows")  # all that LLVM's loader reads there
    try:
        return Target(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # some systems do not tell
        return Target(triple, llvm.get_host_cpu_name(), "")


def load(function: Function, target: Target) -> int:
    """The address of a function, compiled. It stays valid for the life of the process."""
    source = str(function)
    key = hashlib.sha256(f"{llvmlite.__version__}\n{target}\n{source}".encode()).hexdigest()
    path = _cache_folder() and Path(_cache_folder(), f"{function.name}-{key[:32]}")
    code = _read(path) if path else None
    if code is None:
        code = compile_object(source, target)
        if path:
            _write(path, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(f'target triple = "{target.triple}"'), _machine(target))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_function_address(function.name)


def compile_object(source: str, target: Target) -> bytes:
    machine = _machine(target)
    module = llvm.parse_assembly(f'target triple = "{target.triple}"\n{source}')
    module.data_layout = str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = False  # kernels say what they want
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def _machine(target: Target) -> Any:
    return llvm.Target.from_triple(target.triple).create_target_machine(target.name, target.features, opt=2, jit=True)


def _cache_folder() -> str:
    """Empty if there is to be no cache."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return os.environ.get("TFIO_KERNEL_CACHE", os.path.join(caches, "tfio", "kernels") if os.path.isabs(caches) else "")


def _read(path: Path) -> bytes | None:
    """A file is a digest and then the code. Damaged code would crash the process, or worse."""
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
            return content[_DIGEST_BYTES:]
    return None


def _write(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # a folder that is full or read-only costs only time
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.replace(path)
