"""What `python -m mindcore check --full` runs. The test suite uses the same table and models."""
