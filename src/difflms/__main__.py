import sys

from difflms.cli import main

sys.exit(main())
