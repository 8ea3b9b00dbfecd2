"""The small numbers by which kernels name things."""

# What is wrong with a channel.
SOUND, INVALID, ZERO, AIR, IMPOSSIBLE, FROZEN, COLLAPSED = range(7)
# What may explain a rise.
NO_EXCUSE, DEALT_WITH, DIP, RETURN, REBOUND, COMMON_GAIN, WARM_UP = range(7)
# The states of an episode.
QUIET, UNCONFIRMED, ACTIVE, SUBSIDING = range(4)
# Why people are called, or are only told.
NO_CALL, GRAVER, FASTER, ACETYLENE, PASSED_LIMIT, DOUBLED, CONFIRMED, DISMISSED, STOPPED, FELL_BACK = range(10)
# Bits of `Scratch.news`: the alarms of which the latest reading has something to say.
GASSING, RENAME, LEVEL, PAPER, MOISTURE, SENSOR = (1 << bit for bit in range(6))
