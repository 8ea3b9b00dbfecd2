"""`probe --learn`: finds a monitor's registers from the values on its display.

`display` reads what was typed, and `survey` the registers. `fitting` lists every way to read the one from the other,
`deciding` says which of those is settled, with `evidence` from the rest of the map, and `writing` makes the
profile.
"""
