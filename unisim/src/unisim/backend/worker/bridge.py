"""The first home of `WorkerBackend`, from which existing adapters import it."""

from unisim.backend.families.worker.bridge import WorkerBackend

__all__ = ["WorkerBackend"]
