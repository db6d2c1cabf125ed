"""One module a format. Each maps its own JSON to typed messages and back, and knows no other.

`base.py` is the interface and `registry.py` the list. `recognition.py`, `histories.py`,
`replies.py` and `repair.py` hold what is done alike for every format. A long format keeps its
writer, or its part of `repair`, in a module named after it.
"""
