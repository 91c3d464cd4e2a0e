"""IBFsART, the online clusterer."""

from streamclust.online.clusterer import IBFsART, PaperIBFsART
from streamclust.online.consolidation import consolidate
from streamclust.online.warmup import compile_kernels, is_compiled

__all__ = ["IBFsART", "PaperIBFsART", "compile_kernels", "consolidate", "is_compiled"]
