"""Ollama on loopback, with models that are made from a local GGUF file. It needs `ollama` on the PATH."""

import contextlib
import os
import socket
import subprocess
import time


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(path, templates, context_length):
    """Yields the base URL. `templates` holds a Go template for each model's name. Nothing is pulled."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    home, log = path.parent / "ollama", path.parent / "ollama.log"
    home.mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_MODELS": str(home / "models")}
    environment |= {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    environment |= {"OLLAMA_CONTEXT_LENGTH": str(context_length)}
    with (
        log.open("w") as stream,
        subprocess.Popen(["ollama", "serve"], env=environment, stderr=stream, stdout=stream) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while not _is_listening(port):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            for name, template in templates.items():
                (home / name).write_text(f'FROM {path}\nPARAMETER num_thread 1\nTEMPLATE """{template}"""\n')
                subprocess.run(
                    ["ollama", "create", name, "-f", home / name], env=environment, check=True, capture_output=True
                )
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()  # it then stops its model's process too
