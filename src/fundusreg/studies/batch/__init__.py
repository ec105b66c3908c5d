"""Many pairs, or a cohort, from a table: on this computer's cores or on a cluster."""

from fundusreg.studies.batch.run import Batch, batch

__all__ = ["Batch", "batch"]
