"""Newton, with its MuJoCo solver."""
