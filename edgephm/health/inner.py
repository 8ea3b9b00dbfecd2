"""Decorators for kernels that only other kernels call."""

from edgephm.jit import kernel

# Without wrappers for Python, reference counts or a cache of their own, they compile much sooner.
inner = kernel(cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
# For one that mostly calls others: each level of calls has all those below it optimised again.
inlined = kernel(cache=False, inline="always")
