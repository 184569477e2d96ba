"""Programs from conda-forge, for the slow tests. They need micromamba, and stay in the build."""

import fcntl

from support.running import BUILD, run


def conda_environment(*packages):
    """The folder of an environment with these packages, such as "python=3.13"."""
    folder = BUILD / "conda" / "+".join(packages).replace("=", "-")
    with open(BUILD / "conda.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "conda-meta" / "history").exists():
            run(["micromamba", "create", "-q", "-y", "-p", folder, "--override-channels",
                 "-c", "conda-forge", *packages], timeout=900)
    return folder
