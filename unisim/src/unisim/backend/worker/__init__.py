"""The first home of `WorkerBackend`, from which existing adapters import it."""
