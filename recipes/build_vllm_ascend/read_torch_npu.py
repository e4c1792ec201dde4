"""Says what of torch_npu's wheel matters to vllm-ascend, so that a change to the rest of it costs nothing."""

import sys
import zipfile
from pathlib import Path

from common.wheel_record import read_record

from npubuild.api import digest_of, step


def main() -> None:
    wheel = Path(sys.argv[1])
    with zipfile.ZipFile(wheel) as archive:
        rows = read_record(archive)
    native = {name: row for name, row in rows.items() if not name.endswith(".py") and ".dist-info/" not in name}
    step.publish(torch_npu_release=wheel.name.split("-")[1].partition("+")[0], torch_npu_native=digest_of(native))


if __name__ == "__main__":
    main()
