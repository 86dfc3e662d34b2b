import os
import sys

from graphgen.cli import main

# `-m` puts the working folder first, where a project's modules would hide the compiler's libraries.
if sys.path[0] == os.getcwd():
    del sys.path[0]

sys.exit(main())
