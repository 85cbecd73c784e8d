"""Whatever `opsmith check` accepts must compile, and must compute what NumPy does.

entries.py    random entries, from grammar.py, signatures.py and names.py
oracle.py     what an entry should give: Python evaluates its text on estimates.py
calls.py      calls a built op at random, and compares
rounds.py     checks, compiles and calls a library of such entries
"""
