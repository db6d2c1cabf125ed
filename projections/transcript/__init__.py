"""The model's transcript: repaired once, for whichever provider.

`fold.py` builds one from events and says what a writer can rely on, with `repair.py` for single
parts and `cuts.py` for shortening. `view.py` keeps what each format's writer has made of it.
"""
