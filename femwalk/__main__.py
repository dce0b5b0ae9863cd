"""`python -m femwalk`."""

import sys

from femwalk.cli.main import main

sys.exit(main())
