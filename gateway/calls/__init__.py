"""The one path of a call: prepare, admit, execute, settle."""
