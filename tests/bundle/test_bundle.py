import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from harness import Workspace, write

from npubuild.bundle import verify

OFFLINE = ["unshare", "--map-root-user", "--net"]


can_unshare = pytest.mark.skipif(subprocess.run([*OFFLINE, "true"]).returncode != 0, reason="needs user namespaces")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, miniatures, reference):
    """Made with --toolchains from inputs that are then gone."""
    folder = tmp_path_factory.mktemp("bundle")
    own = shutil.copytree(os.path.dirname(miniatures["pip_index"]), folder / "inputs", symlinks=True)
    ws = Workspace(
        folder / "ws", {n: v.replace(os.path.dirname(miniatures["pip_index"]), str(own)) for n, v in miniatures.items()}
    )
    shutil.copytree(reference.root / "cache", ws.root / "cache")
    ws.run("cmake")
    ws.output = ws.run("bundle", folder / "all.tar", "--toolchains").output
    shutil.move(own, folder / "gone")
    ws.file = folder / "all.tar"
    return ws


@can_unshare
def test_a_bundle_needs_no_network(bundle, reference, miniatures, tmp_path):
    assert "Not included: OS packages" in bundle.output
    subprocess.run(["tar", "xf", bundle.file, "npubuild"], cwd=tmp_path, check=True)
    words = [f"bundle={bundle.file}", "packages=skip", f"host_root={miniatures['host_root']}", "ignore_checks=disk"]
    env = {**os.environ, "PATH": f"{os.path.dirname(os.path.realpath(sys.executable))}:{os.environ['PATH']}"}
    done = subprocess.run(
        [*OFFLINE, "./run", "doit", "build_torch_npu", *words],
        cwd=tmp_path / "npubuild",
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "gcc:make" not in done.stdout
    assert Workspace(tmp_path / "npubuild").sha256 == reference.sha256


def test_a_cut_altered_or_newer_bundle_is_refused_by_name_before_any_work(bundle, ws):
    content = bundle.file.read_bytes()
    with tarfile.open(bundle.file) as tar:
        wheel = next(member for member in tar if "/torch-" in member.name)
    at = wheel.offset_data
    damaged = {
        f"damaged at {wheel.name}": content[: at + 10],
        f"{wheel.name} is missing": content[: wheel.offset] + bytes(1024),
        f"{wheel.name} has been altered": content[:at] + b"x" + content[at + 1 :],
        "bundle.json has been altered": content.replace(b'"python": "3', b'"python": "4', 1),
        "format 2": content.replace(b'"format": 1', b'"format": 2', 1),
    }
    for message, data in damaged.items():
        output = ws.run("clone", f"bundle={write(ws.root / 'bad.tar', data)}", status=2).output
        assert "bad.tar" in output
        assert message in output
    assert not (ws.root / "cache").exists()
    assert verify.verify(str(bundle.file))["arch"] == os.uname().machine
