import stat
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore.errors import MilcoreError
from milcore.imaging import Source, archives, unpack
from tests.imaging.builders import encoded, flat, read_all, speckle, zipped

PNG = encoded(flat(9))


def outcomes(*sources):
    return [(scan.name, scan.outcome) for scan in read_all(sources)]


def test_a_folder_is_read_in_natural_order_and_a_bad_file_loses_nothing(tmp_path):
    folder = tmp_path / "Müller"
    (folder / "左").mkdir(parents=True)
    files = {"im10.png": PNG, "IM2.png": PNG, "IM3.png": PNG[:30], "左/é.png": PNG}
    for name, data in (files | {"more.zip": zipped({"a.png": PNG}).data}).items():
        (folder / name).write_bytes(data)
    (folder / "左" / "up").symlink_to(folder)
    assert outcomes(Source.from_path(folder)) == [
        ("Müller/IM2.png", "image"),
        ("Müller/IM3.png", "error"),
        ("Müller/im10.png", "image"),
        ("Müller/more.zip!a.png", "image"),
        ("Müller/左/up", "skip"),
        ("Müller/左/é.png", "image"),
    ]


def test_a_zip_made_on_a_mac():
    members = {"__MACOSX/s/._1.png": b"\0\5", "s/": b"", "s/.DS_Store": b"\0", "s/XX.png": PNG}
    # The name is UTF-8, but the flag that says so is not set.
    source = Source.from_bytes("mac.zip", zipped(members).data.replace(b"XX.png", "é.png".encode()))
    assert [name for name, outcome in outcomes(source) if outcome != "skip"] == ["mac.zip!s/é.png"]


def test_a_workbook_is_not_taken_for_a_zip():
    assert outcomes(zipped({"xl/media/logo.png": PNG}, "table.xlsx")) == [("table.xlsx", "skip")]


def test_nothing_is_dropped_silently(tmp_path):
    sources = [
        Source.from_path(tmp_path),
        zipped({}),
        Source.from_bytes("cut.zip", zipped({"a": PNG}).data[:50]),
    ]
    assert [outcome for _, outcome in outcomes(*sources)] == ["skip", "skip", "error"]


def test_a_damaged_member_loses_no_other(tmp_path):
    damaged = encoded(speckle(9, 9))
    data = zipped({"1.png": damaged, "2.png": PNG}, method=zipfile.ZIP_STORED).data
    source = Source.from_bytes("x.zip", data.replace(damaged, damaged[::-1]))
    assert outcomes(source) == [("x.zip!1.png", "error"), ("x.zip!2.png", "image")]
    assert [scan.name for scan in unpack(source, tmp_path)] == ["x.zip!1.png"]
    assert [path.name for path in tmp_path.iterdir()] == ["2.png"]


def test_a_password_is_named_as_the_cause():
    data = bytearray(zipped({"a.png": PNG}).data)
    data[data.index(b"PK\1\2") + 8] |= 1
    assert "password" in next(read_all([Source.from_bytes("x.zip", data)])).reason


def test_members_cannot_escape(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    names = ["../a.png", "s/../../b.png", "..\\c.png", f"{tmp_path}/d.png", "C:/e.png", link]
    source = zipped(dict.fromkeys([*names, "s\\fine..png"], PNG))
    left_out = unpack(source, tmp_path / "in" / "here")
    assert ["outside the zip's own folder" in scan.reason for scan in left_out] == [True] * len(names)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [tmp_path / "in/here/s/fine..png"]
    assert sorted(outcome for _, outcome in outcomes(source)) == ["error"] * len(names) + ["image"]


@given(st.lists(st.sampled_from(["..", ".", "a", "/", "\\", " "]), min_size=1, max_size=6))
def test_no_name_writes_outside_the_folder(tmp_path_factory, pieces):
    top = tmp_path_factory.mktemp("unpack")
    folder = top / "1" / "2" / "3" / "4"
    unpack(zipped({"a/" + "".join(pieces) + "f": b"x"}), folder)
    assert all(path.is_relative_to(folder) for path in top.rglob("*") if path.is_file())


def test_unpacking_never_overwrites(tmp_path):
    (tmp_path / "a.png").write_bytes(b"mine")
    assert "same name" in unpack(zipped({"a.png": PNG}), tmp_path)[0].reason
    assert (tmp_path / "a.png").read_bytes() == b"mine"


def test_a_full_disk_leaves_no_half_file(tmp_path, monkeypatch):
    def fill(*_):
        yield b"half"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(archives, "_unpacked", fill)
    with pytest.raises(MilcoreError, match=r"export\.zip.*No space left"):
        unpack(zipped({"a.png": PNG}), tmp_path)
    assert not list(tmp_path.iterdir())
