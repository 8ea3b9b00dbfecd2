"""The small numbers by which kernels name things."""

# The columns of a reading's row. The gas kernel fills in CLEARS_NOTHING for the assessors, which come after it.
TIME, DOUBTFUL, INVALID_BITS, CLEARS_NOTHING, FIRST_VALUE = range(5)
# What is wrong with a channel or a gauge.
SOUND, INVALID, ZERO, AIR, IMPOSSIBLE, FROZEN, COLLAPSED, SUDDEN = range(8)
# What may explain a rise.
UNEXPLAINED, DEALT_WITH, DIP, RETURN, REBOUND, COMMON_GAIN, WARM_UP = range(7)
# The states of an episode.
QUIET, UNCONFIRMED, ACTIVE, SUBSIDING = range(4)
# Why people are called, or are only told.
NO_CALL, MORE_SEVERE, FASTER, ACETYLENE, PASSED_LIMIT, DOUBLED, CONFIRMED, DISMISSED, STOPPED, FELL_BACK = range(10)
# Bits of `Scratch.news`: the alarms of which the latest reading has something to say; or it begins a day of gassing.
GASSING, RENAME, LEVEL, PAPER, SENSOR, NEW_DAY = (1 << bit for bit in range(6))
