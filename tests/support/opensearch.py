"""A real one-node OpenSearch."""

import os
import pwd
import shutil
from contextlib import contextmanager

from tests.support import conda
from tests.support.process import ExternalServer, ServerProcess, free_ports, scratch_folder


@contextmanager
def opensearch():
    """The server at OPENSEARCH_URL if that is set, or else a private one."""
    if url := os.environ.get("OPENSEARCH_URL"):
        yield ExternalServer(url.rstrip("/"))
    else:
        with private_opensearch() as server:
            yield server


@contextmanager
def private_opensearch():
    """An empty server that the caller may stop, kill, pause, resume and start again."""
    prefix = conda.install("opensearch=3.5.0", url_variable="OPENSEARCH_URL")
    home = prefix / "libexec" / "opensearch"
    (home / "plugins").mkdir(exist_ok=True)  # the package omits it, and the server insists
    (home / "plugins").chmod(0o755)
    http_port, transport_port = free_ports(2)

    with scratch_folder("opensearch") as folder:
        shutil.copytree(home / "config", folder / "config")  # the server writes a keystore there
        for name in ("data", "logs", "tmp"):
            (folder / name).mkdir()
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": http_port,
            "transport.port": transport_port,
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            # Otherwise a nearly full disk makes every index read-only.
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        _anchor_jvm_logs(folder)
        with ServerProcess(
            [home / "bin" / "opensearch", *(f"-E{key}={value}" for key, value in settings.items())],
            port=http_port,
            folder=folder,
            ready_path="/_cluster/health?wait_for_status=yellow&timeout=1s",
            env={
                "PATH": os.defpath,
                "OPENSEARCH_JAVA_HOME": prefix / "lib" / "jvm",
                "OPENSEARCH_JAVA_OPTS": "-Xms768m -Xmx768m",
                "OPENSEARCH_PATH_CONF": folder / "config",
                "OPENSEARCH_TMPDIR": folder / "tmp",
            },
            **unprivileged_owner(folder),
        ) as server:
            yield server


def _anchor_jvm_logs(folder):
    """The stock options log to a path relative to the installation, which is shared."""
    options = folder / "config" / "jvm.options"
    options.write_text(options.read_text().replace("logs/", f"{folder}/logs/"))


def unprivileged_owner(folder):
    """OpenSearch refuses to run as root, so root hands the folder and the process to `nobody`."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
