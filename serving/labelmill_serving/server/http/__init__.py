"""HTTP/1.1 on uvloop and llhttp, with a limit on all that a client can hold: time, connections and memory.

An ASGI server has no place for these limits, and takes longer over a small request than the model does.
"""
