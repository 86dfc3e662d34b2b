import sys

from graphgen_server.cli import main

sys.exit(main())
