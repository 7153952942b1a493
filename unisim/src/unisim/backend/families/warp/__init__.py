"""What the engines that run on MuJoCo Warp have in common."""
