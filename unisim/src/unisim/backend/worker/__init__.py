"""What a worker runs, under names that another install of unisim may rely on."""
