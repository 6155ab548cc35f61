"""Runs mitmproxy's proxy core and addons inside our process. Its undocumented names are used only here.

There is no `Master`: importing one loads every built-in addon, which costs 250 ms and 20 MB, and it would run
each hook as a task of its own. Nothing in mitmproxy is patched; a few of its classes are subclassed.
"""
