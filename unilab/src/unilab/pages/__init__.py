"""The parts of the HTML pages that commands write."""
