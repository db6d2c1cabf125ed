"""The model's transcript: repaired once, for whichever provider.

`fold.py` builds one from events and says what a writer can rely on, with `repair.py` for single
parts. `plan.py` decides what a request holds, by `cuts.py` and `sizes.py`. `writing.py` carries
that out for a format's writer, and `view.py` keeps what each has written. `remedies.py` is for a
transcript that was refused or is nearly full.
"""
