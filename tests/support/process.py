"""An HTTP server in a child process, which can be stopped, frozen and brought back."""

import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
START_SECONDS = 180  # a JVM on a busy two-core machine
STOP_SECONDS = 30

# A proxy named in the environment cannot reach our loopback.
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class ExternalServer:
    """Someone else's server: ours to talk to, but not to stop."""

    url: str


class ServerProcess:
    """Runs while its `with` block does. Every start uses the same port and folder."""

    def __init__(self, command, *, port, folder, ready_path="/", **popen_options):
        self.url = f"http://127.0.0.1:{port}"
        self._command = [str(part) for part in command]
        self._log = folder / "output.log"
        self._ready_path = ready_path
        self._popen_options = {"cwd": folder} | popen_options
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()  # the data is about to be thrown away, so there is nothing to save

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        """Start the server and wait until it answers."""
        if self._process and self._process.poll() is None:
            raise RuntimeError(f"{self.url} is already running")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                **self._popen_options,
            )
        try:
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def stop(self):
        """Shut down in good order, as in a rolling restart."""
        self._process.terminate()
        self.resume()  # a frozen process cannot act on the request
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self):
        """Crash: open connections break and new ones are refused."""
        self._process.kill()
        self._process.wait()

    def pause(self):
        """Freeze, as in a long garbage collection: connections open, but nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def _wait_until_ready(self):
        give_up = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < give_up:
            try:
                _direct.open(self.url + self._ready_path, timeout=5).close()
                return
            except OSError:
                time.sleep(0.1)
        output = self._log.read_text(errors="replace")[-3000:]
        raise RuntimeError(f"{' '.join(self._command)} did not start:\n{output}")


def free_ports(count):
    """Distinct loopback ports that were free a moment ago."""
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def scratch_folder(label):
    with tempfile.TemporaryDirectory(prefix=f"search-broker-{label}-") as folder:
        yield Path(folder)
