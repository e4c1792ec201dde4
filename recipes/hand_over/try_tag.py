"""Gives the manylinux tag to a tiny wheel from the same compiler, so that an hour's build does not end in a refusal."""

import argparse
from pathlib import Path

from finish_wheel import repair

from npubuild.api import step
from npubuild.api.wheels import Packer

# From GCC 13 on, this alone needs a newer C++ library.
_SOURCE = '#include <iostream>\nvoid greet() { std::cout << "hello"; }\n'


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tools", nargs="*", help="the wheels of auditwheel and of what it needs")
    for name in ("manylinux", "arch", "python"):
        parser.add_argument(f"--{name}")
    args = parser.parse_intermixed_args()
    Path("trial.cpp").write_text(_SOURCE)
    step.run(["g++", "-shared", "-fPIC", "trial.cpp", "-o", "trial.so"])
    tag = f"py3-none-linux_{args.arch}"
    members = {
        "trial/trial.so": Path("trial.so").read_bytes(),
        "trial-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: trial\nVersion: 1\n",
        "trial-1.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    wheel = Path(f"trial-1-{tag}.whl").absolute()
    Packer(0).write_zip(wheel, members)
    Packer(0).repack(wheel, wheel.parent)  # it adds the RECORD
    repair(wheel, 0, args)


if __name__ == "__main__":
    main()
