"""What keeps a Ray client from contacting anything but the cluster that it was given."""

# Ray reads most of these as it is imported, so they have to be set before that.
QUIET: dict[str, str] = {
    # Reporting usage is Ray's default.
    "RAY_USAGE_STATS_ENABLED": "0",
    # A call made while disconnected would start a local cluster, which asks the clouds' metadata
    # services where it is running, even with usage reporting off.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Linux heeds this too. Ray would find its own address by aiming a socket at public DNS.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, Ray would upload the working folder and have the nodes install packages.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
