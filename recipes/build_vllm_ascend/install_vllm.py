"""Makes a venv on top of the workspace's, and installs vllm and the requirements of vllm-ascend into it.

They need other versions of NumPy and protobuf than torch_npu was built with, so the workspace's venv is only read.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path
from shlex import quote

from packaging.utils import canonicalize_name
from projects import KEPT, VERSION_VARIABLE, build_requirements, pretend_version, requirements_in, without_kept

from npubuild.api import run_pip, step, write_atomically


def site_of(venv: Path) -> Path:
    return next(venv.glob("lib/python*/site-packages"))


def packages_in(venv: Path) -> dict[str, str]:
    names = (about.stem.partition("-") for about in sorted(site_of(venv).glob("*.dist-info")))
    return {canonicalize_name(name): version for name, _, version in names}


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("vllm", "vllm-ascend", "under", "env", "write-env"):
        parser.add_argument(f"--{name}", type=Path)
    for name in ("vllm-ref", "index", "chip"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--extra-index", action="append")
    args = parser.parse_args()
    venv = Path.cwd()
    python = str(venv / "bin/python")
    step.run([args.under / "bin/python", "-m", "venv", "--clear", "--without-pip", venv])
    write_atomically(site_of(venv) / "workspace.pth", f"import site; site.addsitedir({str(site_of(args.under))!a})\n")
    # With these constraints, pip fails where it would otherwise install another torch.
    kept = venv / "kept.txt"
    kept.write_text(
        "".join(f"{name}=={version}\n" for name, version in packages_in(args.under).items() if name in KEPT)
    )

    def install(*words: str | Path) -> None:
        extra_indexes = list(filter(None, args.extra_index))
        run_pip(python, "install", "--constraint", kept, *words, index=args.index, extra_indexes=extra_indexes)

    # Install them one after the other, as upstream does. Together, their requirements contradict each other.
    install("pip", *without_kept(build_requirements(args.vllm)))
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(args.vllm, Path(folder, "vllm"), symlinks=True, ignore=shutil.ignore_patterns(".git"))
        pretend_version(args.vllm_ref)
        run_pip(python, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, copy)
        del os.environ[VERSION_VARIABLE]  # a requirement that pip builds has a version of its own
        install(*Path(folder).glob("*.whl"))
    needs = [*requirements_in(args.vllm_ascend / "requirements.txt"), *build_requirements(args.vllm_ascend)]
    tritons = [each for each in needs if canonicalize_name(each.name) == "triton-ascend"]
    install("pip", *without_kept([each for each in needs if each not in tritons]))
    # On x86_64, vllm and xgrammar bring in triton. triton-ascend takes the same folder, so it comes last.
    if "triton" in packages_in(venv):
        run_pip(python, "uninstall", "--yes", "triton")
    if tritons and args.chip != "ascend310p":  # upstream's images for that chip have none
        install(*map(str, tritons))
    activation = f"source {quote(str(args.env))}\nexport VIRTUAL_ENV={quote(str(venv))}\n"
    write_atomically(args.write_env, activation + 'export PATH="$VIRTUAL_ENV/bin:$PATH"\n')
    step.publish(packages=packages_in(venv))


if __name__ == "__main__":
    main()
