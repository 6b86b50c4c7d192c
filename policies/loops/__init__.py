"""Telling a runaway loop from honest iteration: repetition, judged together with progress.

`actions` and `results` boil a call and its reply down to a few numbers. `news` says whether that
step brought anything, `patience` whether it was only waiting, and `history` keeps it. `signals`
finds patterns in the history, and `ladder` says what is done about a pattern.
"""
