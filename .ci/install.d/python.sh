# Python 3.13, for the suite's second pass.
[ -x "$TOOLS/python3.13/bin/python" ] || micromamba create -y -q -p "$TOOLS/python3.13" -c conda-forge python=3.13
