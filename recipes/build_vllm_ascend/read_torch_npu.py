"""Says what of torch_npu's wheel matters to vllm-ascend, so that a change to the rest of it costs nothing."""

import sys
import zipfile
from pathlib import Path

from packaging.utils import parse_wheel_filename

from npubuild.api import digest_of, step
from npubuild.api.wheels import read_record


def main() -> None:
    wheel = Path(sys.argv[1])
    with zipfile.ZipFile(wheel) as archive:
        rows = read_record(archive)
    native = {name: row for name, row in rows.items() if not name.endswith(".py") and ".dist-info/" not in name}
    step.publish(torch_npu_release=parse_wheel_filename(wheel.name)[1].public, torch_npu_native=digest_of(native))


if __name__ == "__main__":
    main()
