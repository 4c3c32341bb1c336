"""Sets by name, against a server on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fusiongaf.data import archive, load
from tests.data.helpers import zipped

TS = b"@classLabel true 1 2\n@data\n0.5,2,3:1\n4,5,6:2\n"


ZIP = zipped({"OSULeaf_TRAIN.ts": TS, "OSULeaf_TEST.ts": TS})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.pages.get(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"") + self.server.unsent))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, offline):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.pages = {}
    server.requests = []
    server.unsent = 0
    server.url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.delenv("FUSIONGAF_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(archive, "RECORD_URL", server.url + "/records/{record}")
    monkeypatch.setattr(archive, "ZIP_URL", server.url + "/{name}.zip")
    monkeypatch.setitem(archive.UCI_URLS, "RoomOccupancy", server.url + "/room.zip")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def publish_record(server):
    names = ["OSULeaf_TRAIN.ts", "OSULeaf_TEST.ts", "OSULeaf_eq_TRAIN.ts"]
    checksum = f"md5:{hashlib.md5(TS).hexdigest()}"
    files = [
        {"key": name, "checksum": checksum, "links": {"self": f"{server.url}/{name}"}}
        for name in names
    ]
    server.pages |= {f"/{name}": TS for name in names} | {
        "/records/11197848": json.dumps({"files": files}).encode()
    }


def test_a_set_is_downloaded_once_with_progress(server, capsys):
    publish_record(server)
    for name in ("osuleaf", "OSULEAF"):
        data = load(name)
        assert data.name == "OSULeaf"
        assert data.train.X[0].tolist() == [[0.5, 2, 3]]
        assert data.test.y.tolist() == [1, 2]
    assert server.requests == ["/records/11197848", "/OSULeaf_TEST.ts", "/OSULeaf_TRAIN.ts"]
    output = capsys.readouterr()
    assert "100%" in output.err
    assert output.out == ""


@pytest.mark.parametrize("record", [None, b"<html>Busy</html>", b'{"files": []}', b"[]"])
def test_the_zip_serves_when_the_record_does_not(server, record):
    server.pages = {"/records/11197848": record, "/OSULeaf.zip": ZIP}
    assert len(load("OSULeaf").test) == len(load("OSULeaf").test) == 2
    assert server.requests.count("/OSULeaf.zip") == 1


@pytest.mark.parametrize(
    ("body", "unsent"),
    [
        (b"<html>No such set</html>", 0),
        (ZIP[:-30], 0),
        (ZIP[:-30], 30),
        (ZIP.replace(b"0.5", b"0.6"), 0),
        (None, 0),
    ],
    ids=["page", "short", "cut off", "damaged", "absent"],
)
def test_a_bad_download_never_enters_the_cache(server, tmp_path, body, unsent):
    server.pages = {"/OSULeaf.zip": body}
    server.unsent = unsent
    with pytest.raises(OSError, match=r"could not download OSULeaf.*FUSIONGAF_DATA"):
        load("OSULeaf")
    assert not list((tmp_path / "cache").iterdir())
    server.pages = {"/OSULeaf.zip": ZIP}
    server.unsent = 0
    assert len(load("OSULeaf").train) == 2


def test_a_file_that_fails_its_checksum_never_enters_the_cache(server, tmp_path):
    publish_record(server)
    server.pages["/OSULeaf_TRAIN.ts"] = TS[:-8]
    with pytest.raises(OSError, match="does not match"):
        load("OSULeaf")
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["OSULeaf_TEST.ts"]


def test_room_occupancy_comes_as_windows(server):
    table = "S1_Temp,Room_Occupancy_Count\n" + "24.5,2\n" * 60
    server.pages["/room.zip"] = zipped({"Occupancy_Estimation.csv": table})
    assert load("roomoccupancy").train.y.tolist() == [2, 2]
    assert len(load("RoomOccupancy", window=10).train) == 6


def test_the_data_folder_comes_first_and_lookalikes_do_not_count(server, tmp_path, monkeypatch):
    (tmp_path / "data/ucr").mkdir(parents=True)
    (tmp_path / "data/ucr/OSULeaf.zip").write_bytes(ZIP)
    (tmp_path / "data/har.npz").touch()
    monkeypatch.setenv("FUSIONGAF_DATA", str(tmp_path / "data"))
    assert len(load("osuleaf").test) == 2
    assert server.requests == []
    with pytest.raises(OSError, match="could not download HAR"):
        load("HAR")


def test_a_misspelling_suggests_near_names(server):
    with pytest.raises(ValueError, match="Did you mean OSULeaf"):
        load("OSULeef")
    with pytest.raises(FileNotFoundError, match=r"gone\.csv: there is no such file"):
        load("gone.csv")
    assert not server.requests
