"""What every backend inherits: publication, the reset composer, defaults and derived fields."""
