"""Goes into each packed folder as `graphgen_pack`, and loads its libraries. Importing `start` sets it to work.

It imports next to nothing, since every start pays for that.
"""
