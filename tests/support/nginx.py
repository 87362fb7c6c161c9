"""Real nginx, running the shipped gateway configuration."""

from contextlib import contextmanager

from tests.support import conda
from tests.support.process import CHECKOUT, ServerProcess, free_ports, scratch_folder

PASSWORDS = {"acme": "acme-password", "globex": "globex-password"}

# What the image's own nginx.conf does. One process, so that killing it leaves no worker behind.
_MAIN = """
user root;  # ignored unless root starts it; the default group may not exist
daemon off;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/body;
    proxy_temp_path {folder}/proxy;
    fastcgi_temp_path {folder}/fastcgi;
    scgi_temp_path {folder}/scgi;
    uwsgi_temp_path {folder}/uwsgi;
    include {folder}/gateway.conf;
    server {{ listen 127.0.0.1:{ready_port}; return 204; }}
}}
"""


@contextmanager
def gateway(first_port, second_port):
    """The URL of a gateway to the brokers on these ports."""
    nginx = conda.program("nginx")
    port, ready_port = free_ports(2)
    with scratch_folder("nginx") as folder:
        shipped = (CHECKOUT / "deploy/nginx/gateway.conf").read_text()
        for old, new in {
            "listen 8000": f"listen 127.0.0.1:{port}",
            "broker-1:8080": f"127.0.0.1:{first_port}",
            "broker-2:8080": f"127.0.0.1:{second_port}",
            "/etc/nginx": str(folder),
            "/var/log/nginx": str(folder),
        }.items():
            assert shipped.count(old) == 1, old
            shipped = shipped.replace(old, new)
        (folder / "gateway.conf").write_text(shipped)
        (folder / "nginx.conf").write_text(_MAIN.format(folder=folder, ready_port=ready_port))
        users = (f"{tenant}:{{PLAIN}}{password}\n" for tenant, password in PASSWORDS.items())
        (folder / "tenants.htpasswd").write_text("".join(users))
        command = [nginx, "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
        with ServerProcess(command, port=ready_port, folder=folder):
            yield f"http://127.0.0.1:{port}"
