"""Telling a runaway loop from honest iteration: repetition, judged together with progress.

`actions` and `results` boil a call and its reply down to a few numbers. `history` keeps the
latest of those and says whether each step brought anything new. `signals` finds patterns in
them, and `ladder` says what is done about a pattern.
"""
