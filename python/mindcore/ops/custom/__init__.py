"""`ops.Custom`, which runs a kernel that the user wrote."""
