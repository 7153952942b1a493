"""Owner YAML files, in one folder for each family of tasks."""
