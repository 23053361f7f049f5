#!lua
-- Does nothing. Like every script that may write, it is refused by a Redis that is full or read-only.
return 1
