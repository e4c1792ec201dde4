import sys

from npubuild.cli.main import main

sys.exit(main())
