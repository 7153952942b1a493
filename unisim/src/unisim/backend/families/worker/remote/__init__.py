"""What an interpreter without unisim loads. It must run on Python 3.8, with NumPy alone."""
