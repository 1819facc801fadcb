"""A project: a folder with an `icp.yaml` or a `dfx.json`.

`root` finds one and is quick to import. `manifest` loads one, and brings in pydantic and YAML.
"""
