import sys

from npubuild.commands.main import main

sys.exit(main())
