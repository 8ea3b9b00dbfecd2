"""The compiled detector. A reading is screened, then goes through measure, explain, grade and episode.

Each stage writes only its own record. The backstop lies beneath them, and `rules` has every figure that they go by.
"""
