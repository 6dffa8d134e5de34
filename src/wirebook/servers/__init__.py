"""The servers that `wirebook serve NAME` runs. Each module has a `build(args)` that makes one."""
