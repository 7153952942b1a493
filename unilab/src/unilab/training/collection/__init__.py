"""Steps environments for a learner, in its process or in another."""
