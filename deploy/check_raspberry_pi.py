"""Run the demo's wearers as a Raspberry Pi 4 under emulation, and compare with this computer.

It needs QEMU's user mode, and micromamba to fetch an ARM Python from conda-forge.
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from check_release import ROOT, Install, build_wheel, check, pip

QEMU = "qemu-aarch64-static"
# Raspberry Pi OS 12 has this Python and glibc 2.36. This glibc is conda-forge's last before it.
PYTHON, GLIBC_MINOR = "3.11", 34
# ONNX Runtime crashes on import if it reads an x86's /proc/cpuinfo.
CPU_INFO = """\
processor\t: {}
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""
KINDS = {"heart", "stress", "episode", "mood", "sleep", "apnea", "night"}
WRITE_ESTIMATES = """
import itertools, pathlib, platform, msgspec
from physio_stream import Engine
from physio_stream.hub.demo import simulated_packets
engine = Engine()
for _, packet in itertools.takewhile(lambda each: each[0] < 600, simulated_packets(1.8e9)):
    engine.feed(packet)
for wearer in engine.wearers():
    engine.feed({"wearer": wearer, "event": "end"})
estimates = [msgspec.structs.replace(each, run="") for each in engine.collect()]
pathlib.Path("estimates.json").write_bytes(msgspec.json.encode(estimates))
print(platform.machine())
"""
LEAST_TOLERANCE = Decimal("1e-6")


def install_wheels(wheel: Path, folder: Path) -> None:
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, GLIBC_MINOR + 1)]
    platforms += ["--platform=manylinux2014_aarch64", f"--python-version={PYTHON}"]
    options = ["--only-binary=:all:", "--no-warn-conflicts", f"--target={folder}"]
    pip("install", *platforms, *options, wheel)
    count = len(list(folder.glob("*.dist-info"))) - 1
    check(count, f"all {count} base dependencies have aarch64 wheels")


def emulated_python(folder: Path) -> list[str | Path]:
    """Install an ARM Python into `folder`, and return the command that runs it."""
    for program in (QEMU, "micromamba"):
        if not shutil.which(program):
            raise FileNotFoundError(f"{program} is not installed")
    create = ["micromamba", "create", "--yes", "--quiet", "--platform=linux-aarch64"]
    create += ["--override-channels", "--channel=conda-forge", f"--prefix={folder}"]
    packages = [f"python={PYTHON}", f"sysroot_linux-aarch64=2.{GLIBC_MINOR}"]
    if subprocess.run([*create, *packages]).returncode:
        raise FileNotFoundError(f"micromamba could not install {' and '.join(packages)}")
    sysroot = folder / "aarch64-conda-linux-gnu" / "sysroot"
    (sysroot / "proc").mkdir()
    (sysroot / "proc" / "cpuinfo").write_text("".join(map(CPU_INFO.format, range(4))))
    return [QEMU, "-cpu", "cortex-a72", "-L", sysroot, folder / "bin" / "python"]


def read_estimates(folder: Path) -> Any:
    return json.loads((folder / "estimates.json").read_text("utf-8"), parse_float=Decimal)


def differences(here: Any, there: Any, place: str) -> Iterator[str]:
    """Name each value that differs. A number may be rounded the other way in its last digit."""
    if isinstance(here, dict) and isinstance(there, dict) and here.keys() == there.keys():
        for key in here:
            yield from differences(here[key], there[key], f"{place}.{key}")
    elif isinstance(here, list) and isinstance(there, list) and len(here) == len(there):
        for index, pair in enumerate(zip(here, there, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif here != there and not _is_rounding(here, there):
        yield f"{place} is {here} here, and {there} there"


def _is_rounding(here: Any, there: Any) -> bool:
    if not (isinstance(here, Decimal) and isinstance(there, Decimal)):
        return False
    last_digit = Decimal(1).scaleb((here - there).as_tuple().exponent)
    return abs(here - there) <= max(last_digit, LEAST_TOLERANCE)


def compare(here: list[dict[str, Any]], there: list[dict[str, Any]]) -> None:
    kinds = {each["kind"] for each in there if each["status"] == "ok"}
    check(kinds >= KINDS, f"Raspberry Pi 4: answers for {', '.join(sorted(kinds))}")
    check(len(here) == len(there), f"Raspberry Pi 4: {len(there)} messages, and {len(here)} here")
    pairs = list(zip(here, there, strict=True))
    lines = [
        line
        for own, other in pairs
        for line in differences(own, other, f"{own['wearer']}/{own['kind']}/{own['seq']}")
    ]
    rounded = sum(own != other for own, other in pairs)
    found = "\n".join(lines[:20]) or f"{rounded} messages differ in a last digit"
    check(not lines, f"Raspberry Pi 4: the same estimates; {found}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wheel = build_wheel(ROOT, scratch / "built")
        install_wheels(wheel, scratch / "packages")
        try:
            python = emulated_python(scratch / "python")
        except FileNotFoundError as error:
            print(f"skipped: the emulated Raspberry Pi 4, because {error}")
            return
        install = Install(scratch / "here", wheel)
        install.run("python", "-c", WRITE_ESTIMATES)
        print("compiling under emulation, which takes some minutes", flush=True)
        variables = install.variables | {"PYTHONPATH": str(scratch / "packages")}
        command = [*python, "-c", WRITE_ESTIMATES]
        machine = subprocess.check_output(command, cwd=scratch, env=variables, text=True).strip()
        check(machine == "aarch64", f"Raspberry Pi 4: runs as {machine}")
        compare(read_estimates(install.home), read_estimates(scratch))


if __name__ == "__main__":
    main()
