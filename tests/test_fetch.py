"""Downloads, from a server on this machine."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from typer.testing import CliRunner

import kvsim
from kvsim.cli.main import app
from kvsim.traces.downloads import PUBLIC_TRACES, PublicTrace

DATA = b"time_s,input,output\n0,10,2\n"
SHA256 = hashlib.sha256(DATA).hexdigest()
FILE = "AzureLLMInferenceTrace_code.csv"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").mkdir()
    for name in (FILE, "other.csv"):
        (tmp_path / "served" / name).write_bytes(DATA)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_command_downloads_once_and_never_overwrites(mirror, tmp_path):
    command = ["trace", "fetch", "azure-2023-code", "--from", mirror, "-o", str(tmp_path)]
    command += ["--sha256", SHA256]
    result = CliRunner().invoke(app, command)
    assert (result.exit_code, (tmp_path / FILE).read_bytes()) == (0, DATA)
    assert "CC BY 4.0" in result.output
    (tmp_path / "served" / FILE).unlink()
    assert CliRunner().invoke(app, command).exit_code == 0
    (tmp_path / FILE).write_text("mine")
    assert CliRunner().invoke(app, command).exit_code == 2
    assert (tmp_path / FILE).read_text() == "mine"


def test_several_files_make_a_folder(mirror, tmp_path, monkeypatch):
    files = dict.fromkeys((FILE, "other.csv"), SHA256)
    monkeypatch.setitem(PUBLIC_TRACES, "pair", PublicTrace("MIT", "", mirror, files))
    assert {path.name for path in kvsim.fetch_trace("pair", tmp_path).iterdir()} == set(files)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("azure-2023-code", f"has SHA-256 {SHA256}"),
        ("mooncake-arxiv", "404"),
        ("tracelab", "--sha256"),
        ("azure-2023-cod", "did you mean"),
    ],
)
def test_a_failure_leaves_nothing(mirror, tmp_path, name, message):
    with pytest.raises(kvsim.InputError, match=message):
        kvsim.fetch_trace(name, tmp_path, mirror=mirror)
    assert [path.name for path in tmp_path.iterdir()] == ["served"]


def test_the_list_gives_licences():
    lines = CliRunner().invoke(app, ["trace", "fetch"]).output.splitlines()
    assert [line.split()[0] for line in lines] == list(PUBLIC_TRACES)
    assert "Splitwise" in next(line for line in lines if line.startswith("azure-2023-code"))
